package pipelines

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// graph is a pipeline's open sources, channels and sinks, by name. Those that a reload leaves alone pass from
// one graph to the next.
type graph struct {
	plan     *Pipeline
	sources  map[string]*source
	channels map[string]*channel
	sinks    map[string]*member
	shapers  map[string]*shaper // by source; nil for one that needs none
}

// opened is a component. Its part is the one that opened it, whose wiring and max_size may be out of date.
type opened[C any] struct {
	*part[C]
	component C
	log       *slog.Logger
	status    *component.Status
	meter     *meter
}

type source struct {
	opened[component.Source]
	task
	out *emitter
}

type channel struct {
	opened[component.Channel]
	team *team
	lane *exactLane // nil unless its sink asks for exactly once
	// unsafe counts the batches that it has got, or is getting, and has not made safe.
	unsafe atomic.Int64
}

func newGraph(plan *Pipeline) *graph {
	return &graph{plan, map[string]*source{}, map[string]*channel{}, map[string]*member{}, map[string]*shaper{}}
}

// inOrder returns what is open of the parts.
func inOrder[C, N any](parts []*part[C], open map[string]*N) (nodes []*N) {
	for _, p := range parts {
		if n := open[p.name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// openMissing opens those of the parts that are not open, and goes on after an error.
func openMissing[C, N any](g *graph, parts []*part[C], nodes map[string]*N, open func(*graph, *part[C]) (*N, error)) (all error) {
	for _, p := range parts {
		if nodes[p.name] != nil {
			continue
		}
		if n, err := open(g, p); err != nil {
			all = errors.Join(all, p.blame(err))
		} else {
			nodes[p.name] = n
		}
	}
	return all
}

// openPart adds what every component gets to env.
func openPart[C any](a *assembly, p *part[C], env component.Env) (o opened[C], err error) {
	o = opened[C]{part: p, meter: a.board.meter(p.id())}
	o.log, o.status = a.observe(p.id())
	env.Name, env.StateDir = p.name, filepath.Join(typeDir(a.options.DataDir, p.kind, p.typeName), p.name)
	env.Once, env.Stdout = a.options.Once, a.options.Stdout
	env.Broker, env.DialBroker, env.ReservedBytes = a.brokerAddr, a.dialBroker, a.reservedBytes
	env.Log, env.Status, env.DeadLetters = o.log, o.status, a.letterBox(p.origin(), o.log, o.status)
	o.component, err = p.settings.Open(env)
	return o, err
}

func (a *assembly) openSource(g *graph, p *part[component.Source]) (s *source, err error) {
	s = new(source)
	env := component.Env{ExactlyOnce: g.plan.feedsExactLane(p), Loan: a.loans[loanKey(p)]}
	if env.ExactlyOnce {
		env.Saved = func(r component.Resumption) {
			if s.out == nil || s.out.wiring.Load() == nil {
				return
			}
			for _, c := range s.out.wiring.Load().channels {
				if c.lane != nil {
					c.lane.note(p.name, r)
				}
			}
		}
	}
	s.opened, err = openPart(a, p, env)
	s.out = newEmitter(s.meter, s.status)
	return s, err
}

func (a *assembly) openChannel(g *graph, p *part[component.Channel]) (c *channel, err error) {
	c = new(channel)
	c.team = newTeam(c)
	if before := a.board.graph().channels[p.name]; before != nil {
		c.team.returned = before.team.hasReturned() // a transaction stays unfinished when its channel is opened again
	}
	exact := g.plan.isExactLane(hclconfig.ChannelName(p.name))
	if c.opened, err = openPart(a, p, component.Env{ExactlyOnce: exact}); err == nil && exact {
		c.lane = &exactLane{ledger: c.component.(component.Ledger)} // an ExactChannel's promise
	}
	return c, err
}

func (a *assembly) openSink(g *graph, p *part[component.Sink]) (m *member, err error) {
	c := g.channels[string(p.channels[0])]
	if c == nil {
		return nil, fmt.Errorf("channel.%s is not open", p.channels[0])
	}
	var env component.Env
	if c.lane != nil {
		env.ExactlyOnce, env.Journal = true, c.lane.ledger
	}
	m = &member{team: c.team}
	m.opened, err = openPart(a, p, env)
	return m, err
}

// shapingOrigin marks the letters of a source's interceptors and routes. Unlike the source's own, they are decoded.
func shapingOrigin(source string) deadletter.Origin {
	return deadletter.Origin{Kind: kindIntercept, Name: source}
}

// openShapers gives one to each open source that lacks it.
func (a *assembly) openShapers(g *graph) (all error) {
	for _, p := range g.plan.sources {
		s := g.sources[p.name]
		if _, has := g.shapers[p.name]; has || s == nil {
			continue
		}
		shaper, err := p.shaping.open(component.Env{
			Name: p.name, Log: s.log, Status: s.status, DeadLetters: a.letterBox(shapingOrigin(p.name), s.log, s.status),
		})
		if all = errors.Join(all, p.blame(err)); err == nil {
			g.shapers[p.name] = shaper
		}
	}
	return all
}

// wiringTo returns nil if one of the channels is not open.
func (g *graph) wiringTo(names []hclconfig.ChannelName, shaper *shaper) *wiring {
	w := &wiring{shaper: shaper}
	for _, name := range names {
		c := g.channels[string(name)]
		if c == nil {
			return nil
		}
		w.channels = append(w.channels, c)
	}
	return w
}

// close ends what is open of a graph that no longer runs. Channels close first: a closing channel still makes
// batches safe, and the source must be there to save that.
func (g *graph) close() (err error) {
	for _, c := range inOrder(g.plan.channels, g.channels) {
		err = errors.Join(err, c.blame(c.component.Close()))
	}
	for _, s := range inOrder(g.plan.sources, g.sources) {
		s.out.detach()
		err = errors.Join(err, s.blame(s.component.Close()))
	}
	return err
}

// task is a component's Run. It is zero before that starts.
type task struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}
