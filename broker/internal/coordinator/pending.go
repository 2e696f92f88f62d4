package coordinator

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/statetopic"
)

// Transaction is a producer's, in which offsets are committed.
type Transaction struct {
	ProducerID int64
	Epoch      int16
	// Verify asks its coordinator whether a partition of the offsets topic is part of it.
	Verify func(partition.Name) (coordinatorEpoch int32, err error)
}

// slot is the place of one offset.
type slot struct {
	group string
	partition.Name
}

// PartitionOf returns the partition of the offsets topic that a transaction must include in order to
// commit offsets for a group.
func (c *Coordinator) PartitionOf(group string) (partition.Name, error) {
	topic, err := c.Ensure()
	if err != nil {
		return partition.Name{}, kerr.CoordinatorNotAvailable
	}
	return partition.Name{Topic: metadata.OffsetsTopic, Index: statetopic.PartitionOf(group, topic)}, nil
}

// CommitIn is Commit for offsets that stay pending until the transaction's marker.
func (c *Coordinator) CommitIn(t Transaction, name string, caller group.Caller, offsets Offsets) error {
	s, err := c.shardOf(name)
	if err != nil {
		return err
	}
	permit, err := s.log.Permit(t.ProducerID, t.Epoch)
	if err == nil && permit.Unconfirmed {
		var coordinatorEpoch int32
		coordinatorEpoch, err = t.Verify(s.log.Name)
		permit.Confirm(coordinatorEpoch)
	}
	if err != nil {
		return toClient(err)
	}
	return c.commit(name, caller, offsets, true, func(s *shard, all []kmsg.Record) func() error {
		b := statetopic.NewBatch(all, time.Now().UnixMilli())
		b.JoinTransaction(t.ProducerID, t.Epoch)
		return s.append(b, permit)
	})
}

// endsTransaction reports whether a producer must give its transaction up after err.
func endsTransaction(err error) bool {
	return errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidProducerIDMapping) || errors.Is(err, kerr.PolicyViolation)
}

// putPending keeps an offset aside until its producer's marker.
func (s *shard) putPending(producerID int64, at slot, offset stored) {
	e := s.entryOf(at.group)
	if e.pending[at.Name] == nil {
		e.pending[at.Name] = map[int64]stored{}
	}
	if s.awaiting[producerID] == nil {
		s.awaiting[producerID] = map[slot]bool{}
	}
	e.pending[at.Name][producerID], s.awaiting[producerID][at] = offset, true
}

// putMarker ends what a producer has pending. The later record wins, not the later marker, since that
// is the one that compaction keeps.
func (s *shard) putMarker(m records.Marker) {
	for at := range s.awaiting[m.ProducerID] {
		e := s.entries[at.group]
		if e == nil {
			continue
		}
		e.recount = true
		offset, ok := e.pending[at.Name][m.ProducerID]
		if old, exists := e.offsets[at.Name]; ok && m.Commit && (!exists || old.position < offset.position) {
			e.offsets[at.Name] = offset
		}
		if delete(e.pending[at.Name], m.ProducerID); len(e.pending[at.Name]) == 0 {
			delete(e.pending, at.Name)
		}
	}
	delete(s.awaiting, m.ProducerID)
}
