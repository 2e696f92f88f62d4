package component

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

const (
	// troubleRepeat is how often a trouble that lasts, or keeps coming back, is logged again.
	troubleRepeat = 30 * time.Second
	// troubleBurst is how many times in a row it may come back before that holds.
	troubleBurst = 3
)

// Trouble is the failure of an activity that is retried.
type Trouble struct {
	Activity, Error string
	// Since is its first failure in a row, and Last the latest.
	Since, Last time.Time
}

type trouble struct {
	activity    string
	err         error
	since, last time.Time
	ended       bool

	pace *rate.Limiter
	// loggedAt is zero while the log has not told of the present row of failures.
	loggedAt time.Time
	unlogged int
}

// Report records the outcome of an activity that is retried when it fails, such as "saving the
// cursor". A failure is logged when it begins, now and then while it lasts, and when a nil error
// ends it. One that keeps coming back is logged no more often than one that lasts.
func (s *Status) Report(activity string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.troubles[activity]
	if err == nil {
		if t != nil && !t.ended {
			if t.ended = true; !t.loggedAt.IsZero() {
				s.log.Info("recovered", "while", activity)
			}
		}
		return
	}
	now := time.Now()
	if t == nil {
		s.sweep(now)
		t = &trouble{activity: activity, ended: true, pace: rate.NewLimiter(rate.Every(troubleRepeat), troubleBurst)}
		s.troubles[activity] = t
	}
	if t.ended {
		t.ended, t.since, t.loggedAt = false, now, time.Time{}
	}
	t.err, t.last, s.latest = err, now, t
	if now.Sub(t.loggedAt) < troubleRepeat || !t.pace.AllowN(now, 1) {
		t.unlogged++
		return
	}
	fields := []any{"while", activity, "error", err}
	if t.unlogged > 0 {
		fields = append(fields, "failures_not_logged", t.unlogged)
	}
	t.loggedAt, t.unlogged = now, 0
	s.log.Warn("failing, will retry", fields...)
}

// sweep forgets troubles that ended long enough ago to be logged in full again.
func (s *Status) sweep(now time.Time) {
	if now.Sub(s.sweptAt) >= troubleRepeat {
		s.sweptAt = now
		maps.DeleteFunc(s.troubles, func(_ string, t *trouble) bool { return t.ended && now.Sub(t.last) >= troubleBurst*troubleRepeat })
	}
}

// Troubles returns the last error of each activity that is failing now.
func (s *Status) Troubles() map[string]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	errs := map[string]error{}
	for activity, t := range s.troubles {
		if !t.ended {
			errs[activity] = t.err
		}
	}
	return errs
}

// History returns what is failing now, by activity, and the latest failure of all, which may have ended or be nil.
func (s *Status) History() (present []Trouble, latest *Trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := func(t *trouble) Trouble { return Trouble{t.activity, t.err.Error(), t.since, t.last} }
	for _, activity := range slices.Sorted(maps.Keys(s.troubles)) {
		if t := s.troubles[activity]; !t.ended {
			present = append(present, shown(t))
		}
	}
	if s.latest != nil {
		latest = new(shown(s.latest))
	}
	return present, latest
}
