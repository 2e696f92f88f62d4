package transactor

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/statetopic"
	"github.com/millrace/millrace/broker/internal/txn"
	"github.com/millrace/millrace/internal/retry"
)

const (
	// maxIDs is the limit for each partition of the state topic.
	maxIDs = 100_000
	// batchBytes ends a batch of saves.
	batchBytes = 1 << 20
	// completionLinger lets the record that completes a transaction share an fsync with the one that
	// begins the next.
	completionLinger = 20 * time.Millisecond
)

// shard is the transactional ids of one partition of the state topic, during one leader epoch.
//
// It reads the log once. After that it repeats each write until it is committed, so memory agrees with
// a replay also after a write whose outcome is unknown.
type shard struct {
	*Coordinator
	log     *statetopic.Log
	saveDue chan struct{}

	mu        sync.Mutex
	loading   map[string]*txn.Status // nil once there is a table
	table     *txn.Table
	unwritten []txn.Save
	awaited   map[string]chan struct{} // by id; closed at its next step
	endings   int64                    // so far

	timedOutAt, expiredAt time.Time
}

func (c *Coordinator) newShard(log *statetopic.Log) *shard {
	return &shard{Coordinator: c, log: log, saveDue: make(chan struct{}, 1), loading: map[string]*txn.Status{}, awaited: map[string]chan struct{}{}}
}

// Load goes on with the transactions that the last coordinator was ending.
func (s *shard) Load() error {
	err := s.log.Replay(func(b records.Batch) error {
		return statetopic.EachRecord(b, func(record kmsg.Record) error { return txn.Replay(s.loading, record) })
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table, s.loading = txn.NewTable(s.loading, maxIDs), nil
	s.timedOutAt, s.expiredAt = time.Now(), time.Now()
	s.log.Go(s.keepSaving)
	s.dispatch()
	return nil
}

// Tick aborts the transactions that are overdue, and expires ids.
func (s *shard) Tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Sub(s.timedOutAt).Milliseconds() >= s.settings.TimeoutCheckMs {
		s.timedOutAt = now
		for _, id := range s.table.AbortOverdue(now.UnixMilli()) {
			s.log.Logger.Warn("aborting a transaction that has outlasted its timeout", "transactional_id", id, "timeout_ms", s.table.Status(id).TimeoutMs)
		}
	}
	if now.Sub(s.expiredAt).Milliseconds() >= s.settings.ExpiryCheckMs {
		s.expiredAt = now
		s.table.Expire(now.UnixMilli() - s.settings.ExpirationMs)
	}
	s.dispatch()
}

// Retire has nothing to do: all that waits ends with the log's term.
func (s *shard) Retire() {}

// dispatch starts the work that the table wants done. The caller holds mu.
func (s *shard) dispatch() {
	for _, save := range s.table.TakeSaves() {
		if s.unwritten = append(s.unwritten, save); save.InForce {
			time.AfterFunc(completionLinger, func() { broadcast.Nudge(s.saveDue) })
		} else {
			broadcast.Nudge(s.saveDue)
		}
	}
	for _, ending := range s.table.TakeEndings() {
		s.endings++
		serial := s.endings
		s.log.Go(func() { s.finish(ending, serial) })
	}
}

// moveOn wakes the requests that wait for an id. The caller holds mu.
func (s *shard) moveOn(id string) {
	if moved := s.awaited[id]; moved != nil {
		close(moved)
		delete(s.awaited, id)
	}
}

func (s *shard) keepSaving() {
	for s.log.Term.Err() == nil {
		select {
		case <-s.saveDue:
		case <-s.log.Term.Done(): // a last try, so that a restart need not repeat markers
		}
		saves, batch := s.nextBatch()
		if len(saves) > 0 && retry.Forever(s.log.Term, func() error { return s.commit(batch) }) == nil {
			s.putInForce(saves)
		}
	}
}

func (s *shard) nextBatch() (saves []txn.Save, batch []kmsg.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for bytes := 0; len(batch) < len(s.unwritten) && bytes < batchBytes; {
		record := s.unwritten[len(batch)].Record()
		batch, bytes = append(batch, record), bytes+len(record.Key)+len(record.Value)
	}
	if saves, s.unwritten = s.unwritten[:len(batch)], s.unwritten[len(batch):]; len(s.unwritten) > 0 {
		broadcast.Nudge(s.saveDue)
	} else {
		s.unwritten = nil
	}
	return saves, batch
}

func (s *shard) commit(batch []kmsg.Record) error {
	now := time.Now()
	receipt, err := s.log.Append(statetopic.NewBatch(batch, now.UnixMilli()), partition.Permit{}, now)
	if err != nil {
		return err
	}
	return receipt.Await(s.log.Term)
}

func (s *shard) putInForce(saves []txn.Save) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, save := range saves {
		if s.table.Saved(save); !save.InForce {
			s.moveOn(save.ID)
		}
	}
	s.dispatch()
}

func (s *shard) list() (all []Listed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, status := range s.table.All() {
		all = append(all, Listed{id, status})
	}
	return all
}
