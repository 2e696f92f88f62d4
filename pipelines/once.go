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

// isExactLane reports whether the channel's sink asks for exactly once.
func (p *Pipeline) isExactLane(channel hclconfig.ChannelName) bool {
	return slices.ContainsFunc(joined(p.sinks, string(channel)), isExact)
}

func (p *Pipeline) feedsExactLane(source *part[component.Source]) bool {
	return slices.ContainsFunc(source.channels, p.isExactLane)
}

// replaysAlike reports whether a source can become next in nextPlan without saving its cursor first. After a crash
// it reads again from the saved one, and only a ledger that has had an event drops it.
func (p *Pipeline) replaysAlike(source *part[component.Source], nextPlan *Pipeline, next *part[component.Source]) bool {
	if !p.feedsExactLane(source) && !nextPlan.feedsExactLane(next) {
		return true
	}
	return source.shaping.isSame(next.shaping) && !slices.ContainsFunc(p.channels, func(c *part[component.Channel]) bool {
		name := hclconfig.ChannelName(c.name)
		was, is := p.isExactLane(name), nextPlan.isExactLane(name)
		return slices.Contains(source.channels, name) && (was != is || was && !nextPlan.inheritsFiles(c))
	})
}

// exactLane is an open channel whose sink asks for exactly once.
type exactLane struct {
	ledger component.Ledger

	mu sync.Mutex
	// saved has each of the lane's sources, with nil until it has told its cursor.
	saved map[string]component.Resumption
}

// setSources comes before any of them emits to the lane.
func (l *exactLane) setSources(sources []*part[component.Source]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	saved := map[string]component.Resumption{}
	for _, source := range sources {
		saved[source.name] = l.saved[source.name]
	}
	l.saved = saved
}

// note takes one source's cursor. Until all have told theirs, any stream may be one of the others'.
func (l *exactLane) note(source string, r component.Resumption) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, feeds := l.saved[source]; !feeds {
		return
	}
	l.saved[source] = r
	l.ledger.Forget(func(stream string) (_ int64, untold bool) {
		for _, resumption := range l.saved {
			if resumption == nil {
				untold = true
			} else if from, known := resumption(stream); known {
				return from, true
			}
		}
		return 0, untold
	})
}
