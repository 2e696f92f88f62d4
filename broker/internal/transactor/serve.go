package transactor

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/txn"
)

const (
	// turnWait is how long a request waits for the producer's last transaction to end. Sent away with
	// CONCURRENT_TRANSACTIONS, a client would back off for much longer than that takes.
	turnWait = time.Second
	// saveWait is how long a request waits for the replicas. Its change is saved all the same.
	saveWait = 5 * time.Second
)

// decision is a request to the table about one id.
type decision func(t *txn.Table, nowMs int64) error

// serve returns once what was decided is replicated. For as long as patience, it takes
// CONCURRENT_TRANSACTIONS for a reason to decide again.
func (c *Coordinator) serve(ctx context.Context, id string, patience time.Duration, decide decision) error {
	s, err := c.shardOf(id)
	if err != nil {
		return err
	}
	turn, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		moved, err := s.try(id, decide)
		switch {
		case errors.Is(err, txn.ErrNeedsProducerID):
			return err
		case moved == nil && !s.isCurrent():
			return kerr.NotCoordinator
		case moved == nil:
			return err
		case err == nil:
			saving, cancel := context.WithTimeout(ctx, saveWait)
			defer cancel()
			return s.await(saving, moved, kerr.CoordinatorNotAvailable)
		case turn.Err() != nil:
			return err
		}
		if err := s.await(turn, moved, err); err != nil {
			return err
		}
	}
}

// try also returns, if the id is being saved or is not yet free, a channel that its next step closes.
func (s *shard) try(id string, decide decision) (moved <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = decide(s.table, time.Now().UnixMilli())
	s.dispatch()
	if err == nil && s.table.IsSaving(id) || errors.Is(err, kerr.ConcurrentTransactions) {
		if s.awaited[id] == nil {
			s.awaited[id] = make(chan struct{})
		}
		moved = s.awaited[id]
	}
	return moved, err
}

func (s *shard) await(ctx context.Context, moved <-chan struct{}, late error) error {
	select {
	case <-moved:
		return nil
	case <-s.log.Term.Done():
		return kerr.NotCoordinator
	case <-ctx.Done():
		return late
	}
}

// isCurrent guards every answer that no write has confirmed. A coordinator that was deposed unawares would
// fence a sound producer, or take its commit for a repeat of the one before.
func (s *shard) isCurrent() bool {
	if !s.Controller.CatchUp() {
		return false
	}
	_, p, err := s.Controller.Image().FindPartition(s.Name, s.log.Name.Index)
	return err == nil && p.LeaderEpoch == s.log.LeaderEpoch
}
