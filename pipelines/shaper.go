package pipelines

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/pipelines/internal/expr"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// shaper runs a source's interceptors and routes. It is safe for concurrent use.
type shaper struct {
	*shaping
	stages []component.Interceptor
	env    component.Env
}

// open returns nil if there is nothing to do.
func (s *shaping) open(env component.Env) (*shaper, error) {
	if len(s.interceptors)+len(s.routes) == 0 {
		return nil, nil
	}
	opened := &shaper{shaping: s, env: env}
	for _, p := range s.interceptors {
		stage, err := p.settings.Open(env)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		opened.stages = append(opened.stages, stage)
	}
	return opened, nil
}

// shaped is what has become of a source's batch.
type shaped struct {
	// events are those that go on. For each, origins has its index in the source's batch, and routes
	// the route that it takes, or one past the last.
	events  *event.Batch
	origins []int
	routes  []int
	// left are the others.
	left []leftOut

	edits    event.Edits
	selected []int
}

// leftOut is an event that an interceptor dropped or, with err, on which something failed.
type leftOut struct {
	origin int
	by     string
	err    error
}

var shapedPool = sync.Pool{New: func() any { return new(shaped) }}

func (r *shaped) release() {
	r.events.Release()
	r.events, r.origins, r.routes, r.left = nil, r.origins[:0], r.routes[:0], r.left[:0]
	shapedPool.Put(r)
}

// shape leaves b as it is. The caller releases the result.
func (s *shaper) shape(b *event.Batch) *shaped {
	r := shapedPool.Get().(*shaped)
	b.Retain()
	r.events = b
	for i := range b.Len() {
		r.origins = append(r.origins, i)
	}
	for i, stage := range s.stages {
		r.pass(s.interceptors[i].name, stage.Intercept)
	}
	r.pass("route", func(b *event.Batch, edits *event.Edits) { r.routes = s.appendRoutes(r.routes, b, edits) })
	return r
}

func (r *shaped) pass(name string, stage func(*event.Batch, *event.Edits)) {
	before := r.events
	if before.Len() == 0 {
		return
	}
	defer before.Release()
	r.edits.Reset(before)
	stage(before, &r.edits)
	if r.events = r.edits.Apply(); r.events.Len() == before.Len() {
		return
	}
	kept := r.origins[:0]
	for i, origin := range r.origins {
		if stays, err := r.edits.Outcome(i); stays {
			kept = append(kept, origin)
		} else {
			r.left = append(r.left, leftOut{origin, name, err})
		}
	}
	r.origins = kept
}

// appendRoutes appends the route of each event but those that it fails.
func (s *shaper) appendRoutes(dst []int, b *event.Batch, edits *event.Edits) []int {
	varies := slices.ContainsFunc(s.routes, func(r *route) bool { return r.When.Varies(b) })
	var taken int
	var err error
	for i := range b.Len() {
		if i == 0 || varies {
			taken, err = s.routeOf(b, i)
		}
		if err != nil {
			edits.Fail(i, err)
		} else {
			dst = append(dst, taken)
		}
	}
	return dst
}

func (s *shaper) routeOf(b *event.Batch, i int) (int, error) {
	for n, r := range s.routes {
		if matches, err := r.When.Value(b, i); matches || err != nil {
			return n, err
		}
	}
	return len(s.routes), nil
}

func (s *shaping) channelsOf(route int) []hclconfig.ChannelName {
	if route < len(s.routes) {
		return s.routes[route].Channels
	}
	return s.otherwise
}

// split returns the events for each of the channels, or nil where there are none. Those that failed are in
// the dead-letter store by then, and the others have been shown to the source's taps. The caller releases the batches.
func (s *shaper) split(ctx context.Context, b *event.Batch, channels []*channel, source *meter) ([]*event.Batch, error) {
	r := s.shape(b)
	defer r.release()
	if err := s.settleLeft(ctx, b, r.left); err != nil {
		return nil, err
	}
	source.show(r.events)
	shares, leadsHere := make([]*event.Batch, len(channels)), make([]bool, len(s.routes)+1)
	for n, channel := range channels {
		for route := range leadsHere {
			leadsHere[route] = slices.Contains(s.channelsOf(route), hclconfig.ChannelName(channel.name))
		}
		shares[n] = r.share(leadsHere)
	}
	return shares, nil
}

func (r *shaped) share(routes []bool) *event.Batch {
	r.selected = r.selected[:0]
	for i, route := range r.routes {
		if routes[route] {
			r.selected = append(r.selected, i)
		}
	}
	switch len(r.selected) {
	case 0:
		return nil
	case r.events.Len():
		r.events.Retain()
		return r.events
	}
	return r.events.Select(r.selected...)
}

// maxReasons bounds the letters, and so the fsyncs, of one batch.
const maxReasons = 16

// settleLeft counts the dropped events of b, and stores those that failed, a letter for each reason.
func (s *shaper) settleLeft(ctx context.Context, b *event.Batch, left []leftOut) error {
	var reasons []string
	failed := map[string][]int{}
	var dropped, droppedBytes int64
	for _, out := range left {
		if out.err == nil {
			dropped, droppedBytes = dropped+1, droppedBytes+int64(len(b.Body(out.origin)))
			continue
		}
		reason := out.reason()
		if failed[reason] == nil && len(reasons) >= maxReasons {
			reason = "various errors; a replay gives the next of them"
		}
		if failed[reason] == nil {
			reasons = append(reasons, reason)
		}
		failed[reason] = append(failed[reason], out.origin)
	}
	for _, reason := range reasons {
		slices.Sort(failed[reason])
		letter := b.Select(failed[reason]...)
		err := s.env.DeadLetters.Put(ctx, letter, reason)
		if letter.Release(); err != nil {
			return err
		}
	}
	if dropped > 0 {
		s.env.Status.Count("filtered_events", dropped)
		s.env.Status.Count("filtered_bytes", droppedBytes)
	}
	return nil
}

func (out leftOut) reason() string {
	if expr.HasPlace(out.err) {
		return out.err.Error()
	}
	return out.by + ": " + out.err.Error()
}
