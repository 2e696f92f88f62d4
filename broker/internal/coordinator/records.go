package coordinator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// A key's version says what it is the key of. docs/formats/consumer-offsets.md has the layouts.
const (
	offsetKeyVersion = 1
	groupKeyVersion  = 2

	expiringOffsetVersion = 1
	offsetVersion         = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// offsetRecord is a tombstone if value is nil.
func offsetRecord(group string, name partition.Name, value *kmsg.OffsetCommitValue) kmsg.Record {
	key := kmsg.OffsetCommitKey{Version: offsetKeyVersion, Group: group, Topic: name.Topic, Partition: name.Index}
	record := kmsg.Record{Key: key.AppendTo(nil)}
	if value != nil {
		if value.Version = offsetVersion; value.ExpireTimestamp > 0 {
			value.Version = expiringOffsetVersion
		}
		record.Value = value.AppendTo(nil)
	}
	return record
}

// groupRecord is a tombstone if value is nil.
func groupRecord(group string, value *kmsg.GroupMetadataValue) kmsg.Record {
	key := kmsg.GroupMetadataKey{Version: groupKeyVersion, Group: group}
	record := kmsg.Record{Key: key.AppendTo(nil)}
	if value != nil {
		record.Value = value.AppendTo(nil)
	}
	return record
}

// newBatch makes records one batch, so that all are stored or none.
func newBatch(all []kmsg.Record, nowMs int64) records.Batch {
	b := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(len(all) - 1), NumRecords: int32(len(all)), FirstTimestamp: nowMs, MaxTimestamp: nowMs,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, record := range all {
		record.OffsetDelta = int32(i)
		record.Length = int32(len(record.AppendTo(nil)) - 1) // less its own length, which is 0 so far
		b.Records = record.AppendTo(b.Records)
	}
	const lengthEnd, crcEnd = 12, 21
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthEnd-4:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[crcEnd-4:], crc32.Checksum(data[crcEnd:], castagnoli))
	return data
}

// replayer takes a batch's records. A nil value is a tombstone.
type replayer interface {
	putOffset(b records.Batch, at slot, value *kmsg.OffsetCommitValue)
	putMarker(records.Marker)
	putGroup(group string, value *kmsg.GroupMetadataValue)
}

func replay(b records.Batch, into replayer) error {
	if m, ok := b.Marker(); ok {
		into.putMarker(m)
		return nil
	}
	for rest := b[records.HeaderBytes:]; len(rest) > 0; {
		length, n := binary.Varint(rest)
		if n <= 0 || length < 0 || length > int64(len(rest)-n) {
			return fmt.Errorf("the batch at offset %d is malformed", b.BaseOffset())
		}
		var record kmsg.Record
		err := record.ReadFrom(rest[:n+int(length)])
		if err == nil {
			err = replayRecord(b, record, into)
		}
		if err != nil {
			return fmt.Errorf("read the record at offset %d: %w", b.BaseOffset()+int64(record.OffsetDelta), err)
		}
		rest = rest[n+int(length):]
	}
	return nil
}

func replayRecord(b records.Batch, record kmsg.Record, into replayer) error {
	if len(record.Key) < 2 {
		return errors.New("it has no key")
	}
	switch version := binary.BigEndian.Uint16(record.Key); version {
	case offsetKeyVersion:
		var key kmsg.OffsetCommitKey
		value, err := readValue[kmsg.OffsetCommitValue](record.Value)
		if err = errors.Join(err, key.ReadFrom(record.Key)); err == nil {
			into.putOffset(b, slot{key.Group, partition.Name{Topic: key.Topic, Index: key.Partition}}, value)
		}
		return err
	case groupKeyVersion:
		var key kmsg.GroupMetadataKey
		value, err := readValue[kmsg.GroupMetadataValue](bytes.Clone(record.Value)) // its members keep bytes of it
		if err = errors.Join(err, key.ReadFrom(record.Key)); err == nil {
			into.putGroup(key.Group, value)
		}
		return err
	default:
		return fmt.Errorf("a newer release wrote it: its key is of version %d", version)
	}
}

func readValue[Value any, Pointer interface {
	*Value
	ReadFrom([]byte) error
}](data []byte) (*Value, error) {
	if data == nil {
		return nil, nil
	}
	value := new(Value)
	return value, Pointer(value).ReadFrom(data)
}
