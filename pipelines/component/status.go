package component

import (
	"log/slog"
	"maps"
	"sync"
	"time"
)

// troubleRepeat is how often a trouble that lasts is logged again.
const troubleRepeat = 30 * time.Second

// Status is what a component shows of itself: counters, progress and present troubles. It is safe
// for concurrent use, and meant to be updated per batch.
type Status struct {
	log *slog.Logger

	mu          sync.Mutex
	counters    map[string]int64
	troubles    map[string]trouble
	done, total int64
	failingFrom time.Time
}

type trouble struct {
	err      error
	loggedAt time.Time
}

// NewStatus returns a Status that logs troubles to log.
func NewStatus(log *slog.Logger) *Status {
	return &Status{log: log, counters: map[string]int64{}, troubles: map[string]trouble{}}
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

// Report records the outcome of an activity that is retried when it fails, such as "saving the
// cursor". A failure is logged when it begins, now and then while it lasts, and when a nil error
// ends it.
func (s *Status) Report(activity string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, failing := s.troubles[activity]
	if err == nil {
		if failing {
			delete(s.troubles, activity)
			s.log.Info("recovered", "while", activity)
		}
		return
	}
	if time.Since(known.loggedAt) >= troubleRepeat {
		known.loggedAt = time.Now()
		s.log.Warn("failing, will retry", "while", activity, "error", err)
	}
	known.err = err
	s.troubles[activity] = known
}

// Troubles returns the last error of each activity that is failing now.
func (s *Status) Troubles() map[string]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	errs := make(map[string]error, len(s.troubles))
	for activity, t := range s.troubles {
		errs[activity] = t.err
	}
	return errs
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
