package txn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
)

// docs/formats/transaction-state.md has the layouts.
const (
	keyVersion   = 0
	valueVersion = 1
	// bumpedEpochTag is far above Kafka's own tags. Its tools skip those that they do not know.
	bumpedEpochTag = 10_000
)

// Record returns the change as Kafka stores it.
func (s Save) Record() kmsg.Record {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: s.ID}
	record := kmsg.Record{Key: key.AppendTo(nil)}
	if s.Status != nil {
		record.Value = s.Status.encode()
	}
	return record
}

func (s *Status) encode() []byte {
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.ProducerID, v.ProducerEpoch, v.TimeoutMillis, v.State = valueVersion, s.Producer.ID, s.Producer.Epoch, s.TimeoutMs, s.State
	v.Topics, v.StartTimestamp, v.LastUpdateTimestamp = s.Topics(), s.StartedMs, s.UpdatedMs
	if s.BumpedFrom != Nobody {
		v.PreviousProducerID = s.BumpedFrom.ID
		v.UnknownTags.Set(bumpedEpochTag, binary.BigEndian.AppendUint16(nil, uint16(s.BumpedFrom.Epoch)))
	}
	return v.AppendTo(nil)
}

// Topics returns the partitions by topic.
func (s *Status) Topics() (topics []kmsg.TxnMetadataValueTopic) {
	for i, name := range s.Partitions {
		if i == 0 || name.Topic != s.Partitions[i-1].Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: name.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, name.Index)
	}
	return topics
}

// Replay applies a stored record to the statuses for NewTable.
func Replay(saved map[string]*Status, record kmsg.Record) error {
	var key kmsg.TxnMetadataKey
	var v kmsg.TxnMetadataValue
	err := key.ReadFrom(record.Key)
	if record.Value != nil {
		err = errors.Join(err, v.ReadFrom(record.Value))
	}
	switch {
	case key.Version != keyVersion || v.Version > valueVersion || v.State > CompleteAbort:
		return fmt.Errorf("a newer release wrote it: its key is of version %d, its value of version %d, and its state is %d", key.Version, v.Version, v.State)
	case err != nil:
		return err
	case v.State < Empty:
		return fmt.Errorf("its state is %d", v.State)
	case record.Value == nil:
		delete(saved, key.TransactionalID)
	default:
		saved[key.TransactionalID] = decode(&v)
	}
	return nil
}

func decode(v *kmsg.TxnMetadataValue) *Status {
	s := &Status{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, BumpedFrom: Nobody, State: v.State, TimeoutMs: v.TimeoutMillis,
		StartedMs: v.StartTimestamp, UpdatedMs: v.LastUpdateTimestamp,
	}
	v.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == bumpedEpochTag && len(value) == 2 {
			s.BumpedFrom = Producer{v.PreviousProducerID, int16(binary.BigEndian.Uint16(value))}
		}
	})
	for _, t := range v.Topics {
		for _, index := range t.Partitions {
			s.Partitions = append(s.Partitions, partition.Name{Topic: t.Topic, Index: index})
		}
	}
	return s
}
