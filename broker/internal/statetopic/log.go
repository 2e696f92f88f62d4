package statetopic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Log is one partition during one leader epoch. Its methods fail once that is over.
type Log struct {
	Name        partition.Name
	LeaderEpoch int32
	Term        context.Context // ends soon after the leader epoch
	Logger      *slog.Logger

	replica  *replica.Replica
	running  *sync.WaitGroup
	replayed int64
}

// Go starts what must end with Term.
func (l *Log) Go(task func()) { l.running.Go(task) }

// rewind needs all that the last coordinator may have acknowledged to be committed, which is when the
// log names its latest offset.
func (l *Log) rewind() error {
	_, unsettled := l.replica.Lookup(replica.Latest, l.LeaderEpoch)
	start, err := l.replica.Lookup(replica.Earliest, l.LeaderEpoch)
	l.replayed = max(l.replayed, start.Offset)
	return errors.Join(unsettled, err)
}

// Replay passes on the committed batches that it has not passed yet. The shard makes one call at a time.
func (l *Log) Replay(apply func(records.Batch) error) error {
	for {
		var malformed error
		bounds, err := l.replica.Read(l.replayed, l.LeaderEpoch, func(b records.Batch) bool {
			if malformed = apply(b); malformed == nil {
				l.replayed = b.EndOffset()
			}
			return malformed == nil && l.Term.Err() == nil
		})
		if err = errors.Join(err, malformed, l.Term.Err()); err != nil || l.replayed >= bounds.HighWatermark {
			return err
		}
	}
}

// Replayed returns the offset at which Replay goes on.
func (l *Log) Replayed() int64 { return l.replayed }

// Append writes a batch from NewBatch. Only one of a transaction needs a permit.
func (l *Log) Append(b records.Batch, permit partition.Permit, now time.Time) (replica.Receipt, error) {
	return l.replica.Append(b, permit, l.LeaderEpoch, true, now)
}

// Permit is replica.Replica.Permit.
func (l *Log) Permit(producerID int64, epoch int16) (partition.Permit, error) {
	return l.replica.Permit(producerID, epoch)
}

// NewBatch makes records one batch, so that all are stored or none.
func NewBatch(all []kmsg.Record, nowMs int64) records.Batch {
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

// EachRecord visits the records of a batch that a coordinator wrote. They share its bytes.
func EachRecord(b records.Batch, visit func(kmsg.Record) error) error {
	for rest := b[records.HeaderBytes:]; len(rest) > 0; {
		length, n := binary.Varint(rest)
		if n <= 0 || length < 0 || length > int64(len(rest)-n) {
			return fmt.Errorf("the batch at offset %d is malformed", b.BaseOffset())
		}
		var record kmsg.Record
		err := record.ReadFrom(rest[:n+int(length)])
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return fmt.Errorf("read the record at offset %d: %w", b.BaseOffset()+int64(record.OffsetDelta), err)
		}
		rest = rest[n+int(length):]
	}
	return nil
}
