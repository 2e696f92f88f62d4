package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

const (
	// A group's lag is kept for an hour as it was sampled, and for a day as the peak of each four minutes.
	recentSpan = time.Hour
	longSpan   = 24 * time.Hour
	keptPoints = 360
	// maxSampledGroups bounds the history to about 8 MiB.
	maxSampledGroups = 1000
	// restFactor keeps sampling to a small share of the time, where a cluster is large. maxPause limits that.
	restFactor = 200
	maxPause   = time.Minute
)

// sample is small, since there are many. A chart needs no more than its seven digits.
type sample struct {
	unix uint32
	// lag is negative where it is not known.
	lag float32
}

func sampleOf(t time.Time, lag int64) sample { return sample{uint32(t.Unix()), float32(lag)} }

func (s sample) time() time.Time { return time.Unix(int64(s.unix), 0) }

// track is at most keptPoints samples in the order of time, with one for each step.
type track []sample

func (t track) add(s sample, span time.Duration) track {
	step := uint32((span / keptPoints).Seconds())
	for len(t) > 0 && t[len(t)-1].unix > s.unix { // the clock was set back
		t = t[:len(t)-1]
	}
	if last := len(t) - 1; last >= 0 && t[last].unix/step == s.unix/step {
		t[last].lag = max(t[last].lag, s.lag)
		return t
	}
	if len(t) == keptPoints {
		t = slices.Delete(t, 0, 1)
	}
	return append(t, s)
}

type tracks struct{ recent, long track }

// history is the groups' lag over time. Its zero value is empty.
type history struct {
	mu     sync.Mutex
	groups map[string]tracks
}

// follow samples until ctx ends.
func (h *history) follow(ctx context.Context, look func(context.Context) *brokerview.View) {
	const interval = recentSpan / keptPoints
	for pause := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		if view := look(ctx); view != nil {
			h.record(view)
		}
		pause = min(max(interval, restFactor*time.Since(began)), maxPause)
	}
}

// record forgets the groups that are gone. Where there are too many, those with members come first.
func (h *history) record(view *brokerview.View) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := make(map[string]tracks, len(h.groups))
	keep := func(name string, lag int64) {
		if _, done := next[name]; !done && len(next) < maxSampledGroups {
			old, s := h.groups[name], sampleOf(view.Time, lag)
			next[name] = tracks{old.recent.add(s, recentSpan), old.long.add(s, longSpan)}
		}
	}
	for _, g := range view.Groups {
		if len(g.Members) > 0 {
			keep(g.Name, g.Lag())
		}
	}
	for _, g := range view.Groups {
		keep(g.Name, g.Lag())
	}
	if !complete(view) {
		for name := range h.groups {
			keep(name, brokerview.Unknown)
		}
	}
	h.groups = next
}

// complete reports whether a group that the view lacks is really gone, and not just without a coordinator.
func complete(view *brokerview.View) bool {
	offsets := view.Topic("__consumer_offsets")
	return len(view.Brokers) > 0 && len(view.Problems) == 0 && (offsets == nil || describeTopic(*offsets).Offline == 0)
}

// since returns a copy of a group's samples in the span before now, and whether there is room to sample it.
func (h *history) since(group string, now time.Time, span time.Duration) (samples []sample, room bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept, found := h.groups[group]
	t := kept.recent
	if span > recentSpan {
		t = kept.long
	}
	for _, s := range t {
		if age := now.Sub(s.time()); age >= 0 && age <= span {
			samples = append(samples, s)
		}
	}
	return samples, found || len(h.groups) < maxSampledGroups
}
