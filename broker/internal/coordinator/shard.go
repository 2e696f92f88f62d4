package coordinator

import (
	"context"
	"errors"
	"log/slog"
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
)

// loadRetryGap is the wait after a failure. A rising high watermark ends it sooner.
const loadRetryGap = time.Second

// shard is the groups of one partition of the offsets topic, during one leader epoch.
//
// Offsets get into memory only by reading the committed log. So memory always agrees with a replay,
// also after a write whose outcome is unknown.
type shard struct {
	*Coordinator
	log         *replica.Replica
	leaderEpoch int32
	logger      *slog.Logger
	loaded      chan struct{} // closed when the log has been read
	retired     context.Context
	end         context.CancelFunc

	mu        sync.Mutex
	entries   map[string]*entry
	saved     map[string]kmsg.GroupMetadataValue // the latest of each group; nil once loaded
	awaiting  map[int64]map[slot]bool            // where each producer has offsets pending
	read      int64                              // the offset after the batches that are in memory
	written   int64                              // the offset after the last batch
	expiredAt time.Time
}

// entry is one group.
type entry struct {
	*group.Group
	offsets map[partition.Name]stored
	pending map[partition.Name]map[int64]stored // by producer
	written int64                               // the offset after its last change of offsets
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

func (c *Coordinator) newShard(index int32, log *replica.Replica, leaderEpoch int32) *shard {
	s := &shard{
		Coordinator: c, log: log, leaderEpoch: leaderEpoch, logger: c.Logger.With("offsets_partition", index), loaded: make(chan struct{}),
		entries: map[string]*entry{}, saved: map[string]kmsg.GroupMetadataValue{}, awaiting: map[int64]map[slot]bool{}, expiredAt: time.Now(),
	}
	s.retired, s.end = context.WithCancel(c.closing)
	c.running.Go(s.load)
	return s
}

func (s *shard) load() {
	wake := make(chan struct{}, 1)
	s.log.Watch(wake)
	defer s.log.Unwatch(wake)
	for reported := false; ; {
		err := s.tryLoad()
		if err == nil {
			close(s.loaded)
			return
		}
		if _, fromLog := errors.AsType[*kerr.Error](err); !fromLog && !reported {
			s.logger.Error("cannot load the groups of a partition; they stay unavailable", "error", err)
			reported = true
		}
		select {
		case <-wake:
		case <-time.After(loadRetryGap):
		case <-s.retired.Done():
			return
		}
	}
}

// tryLoad needs all that the last coordinator may have acknowledged to be committed, which is when
// the log names its latest offset.
func (s *shard) tryLoad() error {
	_, unsettled := s.log.Lookup(replica.Latest, s.leaderEpoch)
	start, err := s.log.Lookup(replica.Earliest, s.leaderEpoch)
	if err := errors.Join(unsettled, err); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read = max(s.read, start.Offset)
	if err := s.catchUp(); err != nil {
		return err
	}
	for name, record := range s.saved {
		s.entryOf(name).Group = group.Restore(s.limits(), record, time.Now())
	}
	s.saved = nil
	return nil
}

func (s *shard) awaitLoad() error {
	select {
	case <-s.loaded:
		return nil
	case <-s.retired.Done():
		return kerr.NotCoordinator
	case <-time.After(loadWait):
		return kerr.CoordinatorLoadInProgress
	}
}

func (s *shard) retire() {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		e.Abandon()
	}
}

// catchUp reads what has been committed. It fails once the leader epoch is over. The caller holds mu.
func (s *shard) catchUp() error {
	for {
		var malformed error
		bounds, err := s.log.Read(s.read, s.leaderEpoch, func(b records.Batch) bool {
			if malformed = replay(b, s); malformed == nil {
				s.read = b.EndOffset()
			}
			return malformed == nil && s.retired.Err() == nil
		})
		if err = errors.Join(err, malformed, s.retired.Err()); err != nil || s.read >= bounds.HighWatermark {
			return err
		}
	}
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
	return s.append(newBatch(all, time.Now().UnixMilli()), partition.Permit{})
}

func (s *shard) append(b records.Batch, permit partition.Permit) (commit func() error) {
	now := time.Now()
	receipt, err := s.log.AppendPermitted(b, permit, true, now)
	if err != nil {
		return func() error { return toClient(err) }
	}
	s.written = receipt.EndOffset
	return func() error {
		ctx, cancel := context.WithDeadline(s.retired, now.Add(time.Duration(s.Settings.CommitTimeoutMs)*time.Millisecond))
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
			s.written = s.read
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
		s.running.Go(func() {
			err := commit()
			s.mu.Lock()
			defer s.mu.Unlock()
			before := e.State()
			if save.Done(err, time.Now()); err == nil && (before != e.State() || before == group.Empty) {
				s.logger.Info("a group has rebalanced", "group", name, "generation", save.Record.Generation, "members", len(save.Record.Members))
			}
			s.store(name, e)
		})
	}
}
