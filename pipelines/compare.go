package pipelines

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// successor returns the part of the same type and name, or nil.
func successor[C any](parts []*part[C], old *part[C]) *part[C] {
	if i := slices.IndexFunc(parts, func(p *part[C]) bool { return p.name == old.name && p.typeName == old.typeName }); i >= 0 {
		return parts[i]
	}
	return nil
}

// isSame reports whether two parts, which may be nil, differ in no attribute but these.
func isSame[C any](a, b *part[C], but ...string) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.typeName == b.typeName &&
		!slices.ContainsFunc(a.block.Differences(b.block), func(name string) bool { return !slices.Contains(but, name) })
}

func (s *shaping) isSame(other *shaping) bool {
	return slices.Equal(s.otherwise, other.otherwise) &&
		slices.EqualFunc(s.interceptors, other.interceptors, func(a, b *part[component.Interceptor]) bool { return isSame(a, b) }) &&
		slices.EqualFunc(s.routes, other.routes, func(a, b *route) bool { return a.block.Differences(b.block) == nil })
}

// inheritsFiles reports whether an earlier plan's channel has a successor that will find what it holds.
func (p *Pipeline) inheritsFiles(old *part[component.Channel]) bool {
	_, keeps := old.settings.(component.Keeper)
	next := successor(p.channels, old)
	return keeps && next != nil && !slices.Contains(old.block.Differences(next.block), "dir")
}

// keptFor returns the start of a plan's graph: all of g that can keep running in it.
func (g *graph) keptFor(plan *Pipeline) *graph {
	kept := newGraph(plan)
	for _, old := range g.plan.channels {
		var adjustable []string
		if _, can := old.settings.(optional.Resizer); can {
			adjustable = append(adjustable, "max_size")
		}
		name := hclconfig.ChannelName(old.name)
		if isSame(old, successor(plan.channels, old), adjustable...) && g.plan.isExactLane(name) == plan.isExactLane(name) {
			kept.channels[old.name] = g.channels[old.name]
		}
	}
	for _, old := range g.plan.sinks {
		if isSame(old, successor(plan.sinks, old), "priority", "failover_after") && kept.channels[string(old.channels[0])] != nil {
			kept.sinks[old.name] = g.sinks[old.name]
		}
	}
	for _, old := range g.plan.sources {
		if p := successor(plan.sources, old); isSame(old, p, "channels") && g.plan.replaysAlike(old, plan, p) {
			if kept.sources[old.name] = g.sources[old.name]; old.shaping.isSame(p.shaping) {
				kept.shapers[old.name] = g.shapers[old.name]
			}
		}
	}
	return kept
}

// without returns the components of g that other does not have.
func (g *graph) without(other *graph) *graph {
	return &graph{plan: g.plan, sources: only(g.sources, other.sources), channels: only(g.channels, other.channels), sinks: only(g.sinks, other.sinks)}
}

func only[N any](ours, theirs map[string]*N) map[string]*N {
	nodes := map[string]*N{}
	for name, n := range ours {
		if theirs[name] != n {
			nodes[name] = n
		}
	}
	return nodes
}

// needsRestart names what no reload can change.
func (p *Pipeline) needsRestart(next *Pipeline, dataDirIsFixed bool) (err error) {
	if p.DataDir() != next.DataDir() && !dataDirIsFixed {
		err = fmt.Errorf("data_dir has changed from %s to %s, which takes a restart", p.DataDir(), next.DataDir())
	}
	switch {
	case isSame(p.broker, next.broker):
		return err
	case p.broker == nil || next.broker == nil:
		return errors.Join(err, errors.New("adding or removing the broker block takes a restart"))
	}
	return errors.Join(err, fmt.Errorf("the broker block has changed (%s), which takes a restart",
		strings.Join(p.broker.block.Differences(next.broker.block), ", ")))
}

// opensBeside reports whether a part can open while the old ones of its kind, which are to close, still run.
func opensBeside[C any](p *part[C], old []*part[C]) bool {
	_, hasNoCursor := p.settings.(component.Ephemeral)
	claims := p.block.Claims()
	return !slices.ContainsFunc(old, func(o *part[C]) bool {
		if o.typeName == p.typeName && (o.name == p.name && !hasNoCursor || p.kind == kindSource && claims == nil) {
			return true
		}
		return slices.ContainsFunc(o.block.Claims(), func(held string) bool {
			return slices.ContainsFunc(claims, func(wanted string) bool { return mayCollide(held, wanted) })
		})
	})
}

// mayCollide also holds for a folder within another, and for one port of two hosts, which may be one.
func mayCollide(a, b string) bool {
	colon := strings.LastIndexByte(a, ':')
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) || colon >= 0 && strings.HasSuffix(b, a[colon:])
}

// summary is what a reload has done, by block.
type summary struct{ added, restarted, adjusted, removed []string }

func summarise(old, next *graph) (s summary) {
	note(&s, old.plan.sources, next.plan.sources, old.sources, next.sources, func(a, b *part[component.Source]) bool { return a.shaping.isSame(b.shaping) })
	note(&s, old.plan.channels, next.plan.channels, old.channels, next.channels, nil)
	note(&s, old.plan.sinks, next.plan.sinks, old.sinks, next.sinks, nil)
	switch was, is := old.plan.monitor, next.plan.monitor; {
	case isSame(was, is):
	case was == nil:
		s.added = append(s.added, kindMonitor)
	case is == nil:
		s.removed = append(s.removed, kindMonitor)
	default:
		s.restarted = append(s.restarted, kindMonitor)
	}
	if old.plan.deadLetter != next.plan.deadLetter {
		s.adjusted = append(s.adjusted, kindDeadLetter)
	}
	if old.plan.top.ShutdownTimeout != next.plan.top.ShutdownTimeout {
		s.adjusted = append(s.adjusted, "shutdown_timeout")
	}
	return s
}

func note[C, N any](s *summary, oldParts, parts []*part[C], oldNodes, nodes map[string]*N, alsoSame func(a, b *part[C]) bool) {
	for _, p := range parts {
		switch old := successor(oldParts, p); {
		case oldNodes[p.name] == nil:
			s.added = append(s.added, p.id())
		case oldNodes[p.name] != nodes[p.name]:
			s.restarted = append(s.restarted, p.id())
		case !isSame(old, p) || alsoSame != nil && !alsoSame(old, p):
			s.adjusted = append(s.adjusted, p.id())
		}
	}
	for _, p := range oldParts {
		if nodes[p.name] == nil {
			s.removed = append(s.removed, p.id())
		}
	}
}

func (s summary) fields() (fields []any) {
	for i, ids := range [][]string{s.added, s.restarted, s.adjusted, s.removed} {
		if ids != nil {
			fields = append(fields, []string{"added", "restarted", "adjusted", "removed"}[i], strings.Join(ids, ","))
		}
	}
	if fields == nil {
		return []any{"changes", "none"}
	}
	return fields
}
