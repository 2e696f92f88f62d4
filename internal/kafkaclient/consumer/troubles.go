package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// The activities that Report is told of.
const (
	lookingUp    = "looking up topics"
	attending    = "taking part in the group"
	committing   = "committing offsets"
	fetchingFrom = "fetching from "
)

// grace is how long an activity may fail before that is news: leaders move, and coordinators load.
const grace = 2 * time.Second

// troubles keeps what is failing. It is safe for concurrent use.
type troubles struct {
	report func(activity string, err error)

	mu      sync.Mutex
	failing map[string]*trouble
}

type trouble struct {
	err      error
	since    time.Time
	reported bool
}

func newTroubles(report func(string, error)) *troubles {
	return &troubles{report: report, failing: map[string]*trouble{}}
}

// note records an attempt's outcome, unless ctx cut it short, and returns it.
func (t *troubles) note(ctx context.Context, activity string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil || errors.Is(err, sarama.ErrRebalanceInProgress) {
		t.clear(activity)
		return err
	}
	known := t.failing[activity]
	if known == nil {
		known = &trouble{since: time.Now()}
		t.failing[activity] = known
	}
	if known.err = err; kafkaclient.Lasting(err) || time.Since(known.since) >= grace {
		known.reported = true
		t.report(activity, err)
	}
	return err
}

func (t *troubles) clear(activity string) {
	if known := t.failing[activity]; known != nil && known.reported {
		t.report(activity, nil)
	}
	delete(t.failing, activity)
}

// keepFetching ends the troubles with brokers that we no longer fetch from.
func (t *troubles) keepFetching(leaders []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for activity := range t.failing {
		if leader, fetching := strings.CutPrefix(activity, fetchingFrom); fetching && !slices.Contains(leaders, leader) {
			t.clear(activity)
		}
	}
}

// present returns one trouble that has been reported or, with young, any.
func (t *troubles) present(young bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, activity := range slices.Sorted(maps.Keys(t.failing)) {
		if known := t.failing[activity]; young || known.reported {
			return known.err
		}
	}
	return nil
}
