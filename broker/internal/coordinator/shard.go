package coordinator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/statetopic"
)

// shard is the groups of one partition of the offsets topic, during one leader epoch.
//
// Offsets get into memory only by reading the committed log. So memory always agrees with a replay,
// also after a write whose outcome is unknown.
type shard struct {
	*Coordinator
	log *statetopic.Log

	mu        sync.Mutex
	entries   map[string]*entry
	saved     map[string]kmsg.GroupMetadataValue // the latest of each group; nil once loaded
	awaiting  map[int64]map[slot]bool            // where each producer has offsets pending
	written   int64                              // the offset after the last batch
	expiredAt time.Time
	bytes     int64 // its part of heldBytes
	countedAt time.Time
	retired   bool
}

// entry is one group.
type entry struct {
	*group.Group
	offsets map[partition.Name]stored
	pending map[partition.Name]map[int64]stored // by producer
	written int64                               // the offset after its last change of offsets

	offsetBytes int
	recount     bool // its offsets have changed since that was counted
}

// stored is a committed offset, and where in the log its record is.
type stored struct {
	kmsg.OffsetCommitValue
	position int64
}

// keys returns the partitions that have an offset, committed or pending.
func (e *entry) keys() []partition.Name {
	keys := slices.Collect(maps.Keys(e.offsets))
	for key := range e.pending {
		if _, listed := e.offsets[key]; !listed {
			keys = append(keys, key)
		}
	}
	return keys
}

func (c *Coordinator) newShard(log *statetopic.Log) *shard {
	return &shard{
		Coordinator: c, log: log, expiredAt: time.Now(),
		entries: map[string]*entry{}, saved: map[string]kmsg.GroupMetadataValue{}, awaiting: map[int64]map[slot]bool{},
	}
}

// Load restores each group as it was last saved.
func (s *shard) Load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(); err != nil {
		return err
	}
	s.restore(time.Now())
	return nil
}

func (s *shard) restore(now time.Time) {
	for name, record := range s.saved {
		s.entryOf(name).Group = group.Restore(s.limits(), record, now)
	}
	s.saved = nil
	s.recount()
}

// Retire answers those who wait for a rebalance.
func (s *shard) Retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		e.Abandon()
	}
	s.setBytes(0)
	s.retired = true
}

// catchUp reads what has been committed. It fails once the leader epoch is over. The caller holds mu.
func (s *shard) catchUp() error {
	return s.log.Replay(func(b records.Batch) error { return replay(b, s) })
}

func (s *shard) limits() group.Limits {
	return group.Limits{InitialDelay: time.Duration(s.Settings.InitialDelayMs) * time.Millisecond, MaxSize: int(s.Settings.MaxSize)}
}

func (s *shard) entryOf(name string) *entry {
	if s.entries[name] == nil {
		s.entries[name] = &entry{Group: group.New(s.limits()), offsets: map[partition.Name]stored{}, pending: map[partition.Name]map[int64]stored{}}
	}
	return s.entries[name]
}

// putOffset takes a record of b. A tombstone deletes what is pending too, being the later record.
func (s *shard) putOffset(b records.Batch, at slot, value *kmsg.OffsetCommitValue) {
	defer s.touch(at.group)
	switch e := s.entries[at.group]; {
	case value != nil && b.IsTransactional():
		s.putPending(b.ProducerID(), at, stored{*value, b.BaseOffset()})
	case value != nil:
		s.entryOf(at.group).offsets[at.Name] = stored{*value, b.BaseOffset()}
	case e != nil:
		delete(e.offsets, at.Name)
		delete(e.pending, at.Name)
	}
}

func (s *shard) touch(group string) {
	if e := s.entries[group]; e != nil {
		e.recount = true
	}
}

// putGroup has little to do once the shard is loaded, since membership is then ahead of the log.
func (s *shard) putGroup(name string, value *kmsg.GroupMetadataValue) {
	switch e := s.entries[name]; {
	case value != nil && s.saved != nil:
		s.saved[name] = *value
	case value == nil:
		if delete(s.saved, name); e != nil && e.IsIdle() && len(e.offsets)+len(e.pending) == 0 {
			delete(s.entries, name)
		}
	}
}

// write appends records. The caller holds mu, so they are in the order of its decisions, and calls
// commit without it. That returns once they are committed, and in memory.
func (s *shard) write(all []kmsg.Record) (commit func() error) {
	return s.append(statetopic.NewBatch(all, time.Now().UnixMilli()), partition.Permit{})
}

func (s *shard) append(b records.Batch, permit partition.Permit) (commit func() error) {
	now := time.Now()
	receipt, err := s.log.Append(b, permit, now)
	if err != nil {
		return func() error { return toClient(err) }
	}
	s.written = receipt.EndOffset
	return func() error {
		ctx, cancel := context.WithDeadline(s.log.Term, now.Add(time.Duration(s.Settings.CommitTimeoutMs)*time.Millisecond))
		defer cancel()
		if err := receipt.Await(ctx); err != nil {
			return s.abandon(receipt, err)
		}
		_ = s.locked(func(time.Time) error { return nil }) // or the next coordinator reads them
		return nil
	}
}

// abandon lets deletions and expiry go on after a failed fsync has cut a write off the log.
func (s *shard) abandon(receipt replica.Receipt, err error) error {
	if errors.Is(err, kerr.KafkaStorageError) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.written == receipt.EndOffset {
			s.written = s.log.Replayed()
		}
		for _, e := range s.entries {
			e.written = min(e.written, s.written)
		}
	}
	return toClient(err)
}

// toClient picks one of the two errors on which clients look for the coordinator, and try again,
// unless that is of no use.
func toClient(err error) error {
	if endsTransaction(err) {
		return err
	}
	if errors.Is(err, kerr.NotEnoughReplicas) || errors.Is(err, kerr.RequestTimedOut) {
		return kerr.CoordinatorNotAvailable
	}
	return kerr.NotCoordinator
}

// locked calls act with mu held and memory up to date, if this broker is still the coordinator.
func (s *shard) locked(act func(now time.Time) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(); err != nil {
		return toClient(err)
	}
	return act(time.Now())
}

// store replicates what a group wants saved. The caller holds mu.
func (s *shard) store(name string, e *entry) {
	for _, save := range e.TakeSaves() {
		commit := s.write([]kmsg.Record{groupRecord(name, &save.Record)})
		s.log.Go(func() {
			err := commit()
			s.mu.Lock()
			defer s.mu.Unlock()
			before := e.State()
			if save.Done(err, time.Now()); err == nil && (before != e.State() || before == group.Empty) {
				s.log.Logger.Info("a group has rebalanced", "group", name, "generation", save.Record.Generation, "members", len(save.Record.Members))
			}
			s.store(name, e)
		})
	}
}
