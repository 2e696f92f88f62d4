package queue

import (
	"context"
	"sync"
)

// Signal wakes all who wait for a change, as sync.Cond does, but a wait can be cancelled.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Raise wakes the waiters.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until tries done now and after each Raise, until it is true or ctx ends.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		if s.next == nil {
			s.next = make(chan struct{})
		}
		raised := s.next
		s.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-raised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Turns lets sources wait for room one at a time, in order, so that small batches can't starve a
// large one.
type Turns chan struct{}

// NewTurns returns Turns that nobody holds.
func NewTurns() Turns { return make(Turns, 1) }

// Until is Signal.Until, in turn.
func (t Turns) Until(ctx context.Context, s *Signal, done func() bool) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t }()
	return s.Until(ctx, done)
}
