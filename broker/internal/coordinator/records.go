package coordinator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/statetopic"
)

// A key's version says what it is the key of. docs/formats/consumer-offsets.md has the layouts.
const (
	offsetKeyVersion = 1
	groupKeyVersion  = 2

	expiringOffsetVersion = 1
	offsetVersion         = 4
)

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
	return statetopic.EachRecord(b, func(record kmsg.Record) error { return replayRecord(b, record, into) })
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
