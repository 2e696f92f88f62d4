package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/live"
)

// obstacle is one reason not to be ready. Its reason is a fixed text that anybody may see. Its detail has names,
// paths and errors.
type obstacle struct{ reason, detail string }

// obstacles are what keeps events that are sent to this agent from getting through. A source's trouble, such as one
// unreadable file, is none.
func (o observation) obstacles() (all []obstacle) {
	if o.Phase == live.Starting || o.Phase == live.Stopping {
		return []obstacle{{reason: string(o.Phase)}}
	}
	for _, b := range o.Blocks {
		switch {
		case b.Kind == "sink" && b.Halted && !slices.ContainsFunc(b.Channels, o.hasWorkingSink):
			all = append(all, obstacle{"a sink is failing, and its channel has no other that works", troubleOf(b)})
		case b.Kind == "channel" && b.State == live.Failing:
			all = append(all, obstacle{"a channel is failing", troubleOf(b)})
		case b.Kind == "channel" && b.State == live.Full:
			all = append(all, obstacle{"a channel is full", b.ID()})
		case b.Kind == "dead_letter" && b.State == live.Failing:
			all = append(all, obstacle{"the dead-letter store is failing", troubleOf(b)})
		case b.Kind == "dead_letter" && b.State == live.Full:
			all = append(all, obstacle{reason: "the dead-letter store is full"})
		}
	}
	return append(all, o.brokerObstacles()...)
}

func (o observation) hasWorkingSink(channel string) bool { return o.workingSinks(channel) > 0 }

// workingSinks counts those on standby too, and those that deliver in part, as with one topic refused.
func (o observation) workingSinks(channel string) (working int) {
	for _, b := range o.Blocks {
		if b.Kind == "sink" && !b.Halted && slices.Contains(b.Channels, channel) {
			working++
		}
	}
	return working
}

func troubleOf(b live.Block) string {
	if len(b.Troubles) == 0 {
		return b.ID()
	}
	return fmt.Sprintf("%s, while %s: %s", b.ID(), b.Troubles[0].Activity, b.Troubles[0].Error)
}

func (o observation) brokerObstacles() (all []obstacle) {
	switch {
	case o.broker == nil:
		return nil
	case !o.broker.Joined:
		return []obstacle{{reason: "the broker has not joined its cluster"}}
	case !o.broker.HasController:
		all = append(all, obstacle{reason: "the broker knows of no controller"})
	case o.broker.Fenced:
		all = append(all, obstacle{reason: "the cluster takes the broker for down"})
	}
	for _, dir := range slices.Sorted(maps.Keys(o.broker.Dirs)) {
		if refusal := o.broker.Dirs[dir]; refusal != nil {
			all = append(all, obstacle{"the broker refuses writes", fmt.Sprintf("%s: %v", dir, refusal)})
		}
	}
	return all
}

// writeReadiness gives one line to each obstacle.
func writeReadiness(w http.ResponseWriter, obstacles []obstacle, detailed bool) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	lines := []string{"ready"}
	if len(obstacles) > 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		lines[0] = "not ready"
	}
	for _, o := range obstacles {
		line := o.reason
		if detailed && o.detail != "" {
			line += ": " + shown.Line(o.detail)
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}
