package pipelines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		var allDone, allTotal int64
		for _, source := range a.sources {
			done, total := source.status.Progress()
			allDone, allTotal = allDone+done, allTotal+total
		}
		a.options.Progress(allDone, allTotal)
	}
}

// troubles returns what is failing now, in every component.
func (a *assembly) troubles() (all error) {
	for _, status := range a.statuses {
		troubles := status.Troubles()
		for _, activity := range slices.Sorted(maps.Keys(troubles)) {
			all = errors.Join(all, fmt.Errorf("%s, %s: %w", status.name, activity, troubles[activity]))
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

func (a *assembly) logCounters() {
	for _, status := range a.statuses {
		counters := status.Counters()
		fields := []any{"block", status.name}
		for _, name := range slices.Sorted(maps.Keys(counters)) {
			fields = append(fields, name, counters[name])
		}
		if len(counters) > 0 {
			a.options.Log.Info("totals", fields...)
		}
	}
}
