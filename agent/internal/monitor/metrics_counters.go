package monitor

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/live"
)

// Components name their own counters, so a block has only so many metrics of those, with names only so long.
const (
	maxCounters         = 100
	maxCounterNameBytes = 100
)

// These are there from the start, at 0, or increase() would miss the first loss.
var (
	lostBytes        = metric("lost_bytes_total", "Bytes that are gone and were not delivered.", "block")
	lostEvents       = metric("lost_events_total", "Events, records and datagrams that are gone and were not delivered.", "block")
	lostBatches      = metric("lost_batches_total", "Stored batches that were damaged and not delivered.", "block")
	deadLetterEvents = metric("dead_letter_events_total", "Events that the block gave to the dead-letter store.", "block")
	deadLetterBytes  = metric("dead_letter_bytes_total", "Bytes in those events.", "block")
)

var pinnedBytes = metric("block_pinned_bytes", "Deleted files that a tail source holds open until they are read.", "block")

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (s scrape) counters(b live.Block) {
	totals := map[family]int64{lostBytes: 0, lostEvents: 0, lostBatches: 0, deadLetterEvents: 0, deadLetterBytes: 0}
	own := map[string]int64{}
	for name, n := range b.Counters {
		if total, isLoss := lossOf(name); isLoss {
			totals[total] += n
		}
		switch name {
		case "dead_letter_events":
			totals[deadLetterEvents] = n
		case "dead_letter_bytes":
			totals[deadLetterBytes] = n
		case "pinned_bytes": // it also falls
			totals[pinnedBytes] = n
		case "emitted_events": // the flow has it
		default:
			own[counterName(name)] += n
		}
	}
	for f, n := range totals {
		s.put(f, n, b.ID())
	}
	for _, name := range slices.Sorted(maps.Keys(own))[:min(len(own), maxCounters)] {
		s.put(metric("block_"+name+"_total", "A counter of the block's own; see the page of its type.", "block"), own[name], b.ID())
	}
}

// lossOf sorts the counters of data that is gone by their unit.
func lossOf(counter string) (total family, isLoss bool) {
	switch {
	case !strings.HasPrefix(counter, "lost_") && counter != "abandoned_bytes" && counter != "dropped_datagrams":
		return family{}, false
	case strings.HasSuffix(counter, "_bytes"):
		return lostBytes, true
	case strings.HasSuffix(counter, "_batches"):
		return lostBatches, true
	}
	return lostEvents, true
}

// counterName makes part of a metric's name of any text. Counters that come to the same one are added up.
func counterName(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "_")
	if name = strings.TrimSuffix(strings.Trim(name[:min(len(name), maxCounterNameBytes)], "_"), "_total"); name == "" {
		return "unnamed"
	}
	return name
}
