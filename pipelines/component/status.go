package component

import (
	"log/slog"
	"maps"
	"sync"
	"time"
)

// Status is what a component shows of itself: counters, progress and present troubles. It is safe
// for concurrent use, and meant to be updated per batch.
type Status struct {
	log *slog.Logger

	mu          sync.Mutex
	counters    map[string]int64
	troubles    map[string]*trouble // also those that have lately ended
	latest      *trouble
	sweptAt     time.Time
	done, total int64
	failingFrom time.Time
}

// NewStatus returns a Status that logs troubles to log.
func NewStatus(log *slog.Logger) *Status {
	return &Status{log: log, counters: map[string]int64{}, troubles: map[string]*trouble{}}
}

// Count adds n to a counter. Names are snake_case and end in their unit, as "lost_bytes" does.
// One that begins with "lost_" counts data that is gone, and makes a run with Once fail.
func (s *Status) Count(name string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters[name] += n
}

// Counters returns a copy of all counters.
func (s *Status) Counters() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.counters)
}

// SetProgress records how many of a source's known input bytes are committed.
func (s *Status) SetProgress(done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done, s.total = done, total
}

// Progress returns what SetProgress last recorded.
func (s *Status) Progress() (done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.done, s.total
}

// SetFailing is a sink's word on whether it can deliver at all just now. While it can't, and its
// channel has other sinks, the pipeline ends its Run so that they get its batches.
func (s *Status) SetFailing(failing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !failing {
		s.failingFrom = time.Time{}
	} else if s.failingFrom.IsZero() {
		s.failingFrom = time.Now()
	}
}

// FailingSince returns when a sink began to fail, or the zero time if it is well.
func (s *Status) FailingSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failingFrom
}
