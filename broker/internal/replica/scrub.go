package replica

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/storage"
)

// Nobody reads a follower's log, so its damage would show only when it is needed. Each replicated
// log is therefore read through after each start, and then once a day.
const (
	scrubBytes = 16 << 20 // in each round of chores, for all logs together
	scrubEvery = 24 * time.Hour
)

// scrub is one pass over a log.
type scrub struct {
	next, end int64
	begunAt   time.Time
}

func (m *Manager) scrubReplicas(ctx context.Context) {
	budget := scrubBytes
	for _, r := range m.Replicated() {
		if budget > 0 && ctx.Err() == nil {
			budget -= r.scrubSome(budget)
		}
	}
}

// scrubSome returns how many bytes it has read.
func (r *Replica) scrubSome(budget int) (read int) {
	s := &r.scrub
	r.mu.Lock()
	log := r.log
	if log == nil {
		r.mu.Unlock()
		return 0
	}
	if s.next >= s.end && time.Since(s.begunAt) >= scrubEvery {
		*s = scrub{end: r.state.SyncedEnd(), begunAt: time.Now()}
	}
	s.next, s.end = max(s.next, r.state.Start()), min(s.end, r.state.SyncedEnd())
	view := log.View(s.end)
	r.mu.Unlock()

	hole, err := r.readUnbroken(log, view, s.next, func(b records.Batch) bool {
		s.next, read = b.EndOffset(), read+len(b)
		return read < budget
	})
	switch {
	case hole != storage.Hole{}:
		s.next = hole.To
	case read < budget && !errors.Is(err, storage.ErrRetired): // also when compaction has put the end inside a batch
		s.next = s.end
	}
	return read
}
