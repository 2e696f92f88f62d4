package pipelines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const progressInterval = 100 * time.Millisecond

// showProgress reports the sources' progress until ctx ends, and once more then.
func (a *assembly) showProgress(ctx context.Context) {
	if a.options.Progress == nil {
		return
	}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	var shown int64
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		done, total := a.progress()
		shown = max(shown, done)
		a.options.Progress(shown, total)
	}
}

// progress estimates the sources' bytes that are delivered. A source counts those that wait in a WAL
// as done, so its figure is scaled by the share of all events that sinks have acknowledged.
func (a *assembly) progress() (done, total int64) {
	g := a.board.graph()
	for _, source := range g.sources {
		safe, known := source.status.Progress()
		done, total = done+safe, total+known
	}
	var acked, expected int64
	for _, channel := range g.channels {
		acked, expected = acked+channel.meter.acked.Load(), expected+channel.meter.events.Load()
	}
	if acked < expected {
		done = int64(float64(done) * float64(acked) / float64(expected))
	}
	return done, total
}

// troubles returns what is failing now, in every component.
func (a *assembly) troubles() (all error) {
	for _, block := range a.board.accounts() {
		for _, activity := range slices.Sorted(maps.Keys(block.troubles)) {
			all = errors.Join(all, fmt.Errorf("%s, %s: %w", block.id, activity, block.troubles[activity]))
		}
	}
	return all
}

// losses returns what components have counted as lost.
func (a *assembly) losses() (all error) {
	for _, block := range a.board.accounts() {
		counters := block.counters
		for _, name := range slices.Sorted(maps.Keys(counters)) {
			if unit, lost := strings.CutPrefix(name, "lost_"); lost && counters[name] > 0 {
				all = errors.Join(all, fmt.Errorf("%s: %s lost: %d; the log says where", block.id, unit, counters[name]))
			}
		}
	}
	return all
}

func (a *assembly) logStart() {
	fields := []any{"data_dir", a.options.DataDir}
	if a.brokerAddr != "" {
		fields = append(fields, "broker", a.brokerAddr)
	}
	a.options.Log.Info("running", fields...)
}

func (a *assembly) logCounters(blocks []account) {
	for _, block := range blocks {
		counters := block.counters
		fields := []any{"block", block.id}
		for _, name := range slices.Sorted(maps.Keys(counters)) {
			fields = append(fields, name, counters[name])
		}
		if len(counters) > 0 {
			a.options.Log.Info("totals", fields...)
		}
	}
}
