// Package batchtest builds record batches for tests. It encodes with kmsg, and so shares no
// mistake with package records.
package batchtest

import (
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Batch is a batch under construction. Its fields may be changed before Bytes.
type Batch struct{ kmsg.RecordBatch }

// New returns a batch of no idempotent producer, whose records are a millisecond apart.
func New(timestampMs int64, values ...string) Batch {
	last := len(values) - 1
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(last), NumRecords: int32(len(values)),
		FirstTimestamp: timestampMs, MaxTimestamp: timestampMs + int64(last),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(value)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	return Batch{b}
}

// From returns the batch as an idempotent producer would send it.
func (b Batch) From(producerID int64, epoch int16, sequence int32) Batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producerID, epoch, sequence
	return b
}

// InTransaction is From for a transactional producer.
func (b Batch) InTransaction(producerID int64, epoch int16, sequence int32) Batch {
	b.Attributes |= 0x10
	return b.From(producerID, epoch, sequence)
}

// Bytes encodes the batch with a true length and CRC.
func (b Batch) Bytes() []byte {
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

// Keyed is New for records that are given as "key=value". One without the sign is a tombstone.
func Keyed(timestampMs int64, pairs ...string) Batch {
	b := New(timestampMs, pairs...)
	b.Records = nil
	for i, pair := range pairs {
		key, value, live := strings.Cut(pair, "=")
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: []byte(key), Headers: []kmsg.Header{{Key: "of", Value: []byte(key)}}}
		if live {
			record.Value = []byte(value)
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	return b
}
