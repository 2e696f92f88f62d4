package pipelines

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/optional"
)

// errReloaded is the cause with which a reload ends a task.
var errReloaded = errors.New("a reload stopped it")

// start wires a graph's components to each other, and starts those that are not yet running.
func (r *run) start(g *graph) {
	for name, c := range g.channels {
		c.team.regroup(joined(g.plan.sinks, name), g.sinks)
		if c.lane != nil {
			c.lane.setSources(joined(g.plan.sources, name))
		}
	}
	// A sink's letters go back to its channel alone, and a source's through its interceptors and routes.
	routes := map[deadletter.Origin]replayRoute{}
	for _, m := range inOrder(g.plan.sinks, g.sinks) {
		routes[m.origin()] = replayRoute{g.wiringTo(m.channels, nil), unchanged}
		if m.done == nil {
			r.startSink(m)
		}
	}
	for _, p := range g.plan.sources {
		shaper, shaped := g.shapers[p.name]
		s, w := g.sources[p.name], g.wiringTo(p.channels, shaper)
		if s == nil || w == nil || !shaped { // only after a reload that could not be undone
			continue
		}
		route := replayRoute{w, unchanged}
		routes[shapingOrigin(p.name)] = route
		if reviser, ok := s.component.(optional.Reviser); ok {
			route.revise = reviser.Revise
		}
		routes[p.origin()] = route
		if s.out.rewire(w); s.done == nil {
			s.launch(r.reading, &r.readers, func(ctx context.Context) error { return s.blame(s.component.Run(ctx, s.out)) }, r.noteRead, r.noteLate)
		}
	}
	r.replayer.routes.Store(&routes)
	r.replayer.out.gate.open()
}

func (r *run) startSink(m *member) {
	draining, startDraining := context.WithCancel(r.draining)
	m.draining, m.startDraining = draining.Done(), startDraining
	m.launch(r.sending, &r.senders, func(ctx context.Context) error { return m.blame(m.run(ctx)) }, func(err error) {
		r.fail(err)
		r.abort(fmt.Errorf("%s failed", m.id()))
	}, r.noteLate)
}

// launch gives an error of work to failed, or to late if a reload had already ended the task.
func (t *task) launch(ctx context.Context, group *sync.WaitGroup, work func(context.Context) error, failed, late func(error)) {
	ctx, cancel := context.WithCancelCause(ctx)
	t.cancel, t.done = cancel, make(chan struct{})
	group.Go(func() {
		defer close(t.done)
		switch err := work(ctx); {
		case err == nil:
		case errors.Is(context.Cause(ctx), errReloaded):
			late(err)
		default:
			failed(err)
		}
	})
}

// noteRead takes the outcome of a source. Under Once, one's failure does not keep the others from finishing.
func (r *run) noteRead(err error) {
	r.fail(err)
	if err != nil && !r.options.Once {
		r.stopReading(err)
	}
}

func (r *run) noteLate(err error) {
	r.options.Log.Warn("a block failed as a reload stopped it", "error", err)
}
