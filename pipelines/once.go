package pipelines

import (
	"slices"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

func isExact(sink *part[component.Sink]) bool {
	settings, can := sink.settings.(component.ExactSink)
	return can && settings.ExactlyOnce()
}

func joined[C any](parts []*part[C], channel string) []*part[C] {
	return slices.DeleteFunc(slices.Clone(parts), func(p *part[C]) bool {
		return !slices.Contains(p.channels, hclconfig.ChannelName(channel))
	})
}

// checkExactlyOnce refuses the layouts in which a sink can't deliver exactly once.
func (p *Pipeline) checkExactlyOnce() {
	for _, channel := range p.channels {
		sinks := joined(p.sinks, channel.name)
		first := slices.IndexFunc(sinks, isExact)
		if first < 0 {
			continue
		}
		exact := sinks[first]
		if _, can := channel.settings.(component.ExactChannel); !can {
			exact.block.Errorf("channel", `exactly once needs a "wal" channel: after a crash, a %s channel can't tell which events it has had`, channel.typeName)
		}
		for _, other := range slices.Delete(sinks, first, first+1) {
			other.block.Errorf("channel", "%s delivers channel.%s exactly once, which it can only as that channel's one sink, since it "+
				"commits a single position for all of it; give this sink a channel of its own", exact.origin(), channel.name)
		}
		for _, source := range joined(p.sources, channel.name) {
			if _, can := source.settings.(component.ExactSource); !can {
				source.block.Errorf("", "%s delivers channel.%s exactly once, but a %s source can't read the same events again after a crash, "+
					"so they may be lost or repeated; give this source a channel and a sink of its own", exact.origin(), channel.name, source.typeName)
			}
		}
	}
}

// exactLane is a channel whose sink asks for exactly once.
type exactLane struct {
	sources int

	mu     sync.Mutex
	ledger component.Ledger // nil until the channel is open
	saved  map[string]component.Resumption
}

// exactLanes are by the channel's name.
type exactLanes map[hclconfig.ChannelName]*exactLane

func (p *Pipeline) exactLanes() exactLanes {
	lanes := exactLanes{}
	for _, sink := range p.sinks {
		if name := sink.channels[0]; isExact(sink) {
			lanes[name] = &exactLane{sources: len(joined(p.sources, string(name))), saved: map[string]component.Resumption{}}
		}
	}
	return lanes
}

// openExactly opens a part, with what exactly once adds to its environment.
func openExactly[C any](lanes exactLanes, p *part[C], env component.Env) (C, error) {
	names := p.channels
	if p.kind == kindChannel {
		names = []hclconfig.ChannelName{hclconfig.ChannelName(p.name)}
	}
	var own []*exactLane
	for name, lane := range lanes {
		if slices.Contains(names, name) {
			own = append(own, lane)
		}
	}
	switch env.ExactlyOnce = len(own) > 0; {
	case !env.ExactlyOnce:
	case p.kind == kindSink:
		env.Journal = own[0].ledger
	case p.kind == kindSource:
		env.Saved = func(r component.Resumption) {
			for _, lane := range own {
				lane.note(p.name, r)
			}
		}
	}
	c, err := p.settings.Open(env)
	if err == nil && env.ExactlyOnce && p.kind == kindChannel {
		own[0].ledger = any(c).(component.Ledger) // an ExactChannel's promise
	}
	return c, err
}

// note takes one source's cursor. Until all have told theirs, any stream may be one of the others'.
func (l *exactLane) note(source string, r component.Resumption) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.saved[source] = r; l.ledger == nil {
		return
	}
	l.ledger.Forget(func(stream string) (int64, bool) {
		for _, resumption := range l.saved {
			if from, known := resumption(stream); known {
				return from, true
			}
		}
		return 0, len(l.saved) < l.sources
	})
}
