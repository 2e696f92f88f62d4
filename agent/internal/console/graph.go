package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/live"
)

// graph is three columns of cards. The browser gives each card an equal share of its column's height, and
// stretches the wires, which are drawn in a square of 100, over the space between two columns.
type graph struct {
	Sources, Channels, Sinks []node
	Inward, Outward          []wire
}

type node struct{ live.Block }

func (n node) Link() string { return blockLink(n.Block) }

func (n node) Badge() badge {
	tones := map[live.State]tone{live.Failing: bad, live.Full: warning, live.Waiting: warning, live.Well: good}
	return badge{cmp.Or(tones[n.State], quiet), string(n.State)}
}

// FullSoon tells a backlog that needs attention from a moment's swell.
func (n node) FullSoon() bool {
	return n.Fill != nil && n.Fill.SecondsUntilFull != nil && *n.Fill.SecondsUntilFull < time.Hour.Seconds()
}

type wire struct {
	Path string
	// Class is "flowing", "idle", "standby" or "failing".
	Class string
}

func drawGraph(blocks []live.Block) (g graph) {
	columns := map[string]*[]node{"source": &g.Sources, "channel": &g.Channels, "sink": &g.Sinks}
	rows := map[string]int{}
	for _, b := range blocks {
		if b.Kind == "channel" {
			rows[b.Name] = len(g.Channels)
		}
		if column := columns[b.Kind]; column != nil {
			*column = append(*column, node{b})
		}
	}
	// Fewer wires cross when each card lies about level with its channels.
	level := func(n node) (mean float64) {
		for _, channel := range n.Channels {
			mean += float64(rows[channel]) / float64(len(n.Channels))
		}
		return mean
	}
	byLevel := func(a, b node) int { return cmp.Compare(level(a), level(b)) }
	slices.SortStableFunc(g.Sources, byLevel)
	slices.SortStableFunc(g.Sinks, byLevel)
	for i, source := range g.Sources {
		for _, channel := range source.Channels {
			if row, found := rows[channel]; found {
				g.Inward = append(g.Inward, connect(middle(i, g.Sources), middle(row, g.Channels), source, g.Channels[row]))
			}
		}
	}
	for i, sink := range g.Sinks {
		for _, channel := range sink.Channels {
			if row, found := rows[channel]; found {
				g.Outward = append(g.Outward, connect(middle(row, g.Channels), middle(i, g.Sinks), sink, sink))
			}
		}
	}
	return g
}

func middle(row int, column []node) float64 { return 100 * (float64(row) + 0.5) / float64(len(column)) }

// connect draws the wire through which mover, a source or a sink, brings events to receiver.
func connect(left, right float64, mover, receiver node) wire {
	w := wire{Path: fmt.Sprintf("M0 %.2f C50 %.2f 50 %.2f 100 %.2f", left, left, right, right), Class: "idle"}
	switch {
	case mover.State == live.Failing || mover.State == live.Standby:
		w.Class = string(mover.State)
	case mover.Flow.EventsPerSecond > 0 && receiver.Flow.EventsPerSecond > 0:
		w.Class = "flowing"
	}
	return w
}
