package component

import (
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnErrorIsLoggedAtABoundedRate(t *testing.T) {
	for name, c := range map[string]struct {
		flaps                bool
		failures, recoveries int
	}{
		"one that lasts": {failures: 4},
		"one that flaps": {flaps: true, failures: 6, recoveries: 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			s := NewStatus(slog.New(slog.NewTextHandler(&log, nil)))
			for range 1000 {
				if s.Report("sending", errors.New("refused")); c.flaps {
					s.Report("sending", nil)
				}
				time.Sleep(100 * time.Millisecond)
			}
			text := log.String()
			if strings.Count(text, "will retry") != c.failures || strings.Count(text, "recovered") != c.recoveries || !strings.Contains(text, "failures_not_logged=29") {
				t.Errorf("%s, for 100 s:\n%s", name, text)
			}
			if present, latest := s.History(); (present == nil) != c.flaps || latest.Error != "refused" {
				t.Errorf("%s: the history is %v, %v", name, present, latest)
			}
		})
	}
}

func TestTroublesThatHaveEndedAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewStatus(slog.New(slog.DiscardHandler))
		for i := range 1000 {
			s.Report(strconv.Itoa(i), errors.New("refused"))
			s.Report(strconv.Itoa(i), nil)
			time.Sleep(time.Second)
		}
		if len(s.troubles) > 120 {
			t.Errorf("it remembers %d", len(s.troubles))
		}
	})
}
