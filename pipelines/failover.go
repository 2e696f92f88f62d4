package pipelines

import (
	"context"
	"sync"
	"time"
)

const (
	healthPoll = 50 * time.Millisecond
	// A sink that was stopped rests before its trial, twice as long after each that it fails.
	firstRest = 500 * time.Millisecond
	lastRest  = 15 * time.Second
)

// run is the sink's Run, stopped and started again for as long as the sink fails.
func (m *member) run(ctx context.Context) error {
	for rest := firstRest; ; rest = min(2*rest, lastRest) {
		running, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		var failed, wasWell bool
		watcher.Go(func() {
			failed, wasWell = m.awaitFailure(running)
			stop()
		})
		err := m.component.Run(running, m)
		stop()
		watcher.Wait()
		if err != nil || !failed {
			return err
		}
		var priority int
		var regrouped <-chan struct{}
		m.team.update(func() { m.onTrial, priority, regrouped = len(m.team.members) > 1, m.wiring.Priority, m.team.regrouped })
		if wasWell {
			rest = firstRest
			m.status.Count("failover_times", 1)
			m.log.Warn("failing; the channel's other sinks take its batches until it is well again", "priority", priority)
		}
		select {
		case <-time.After(rest):
		case <-regrouped: // it may be alone now
		case <-ctx.Done():
			return nil
		}
		m.status.SetFailing(false)
	}
}

// awaitFailure waits until a sink that is not alone has been failing for failover_after or, on trial, at all.
func (m *member) awaitFailure(ctx context.Context) (failed, wasWell bool) {
	for t := m.team; ; {
		t.mu.Lock()
		alone, regrouped, wasWell, patience := len(t.members) < 2, t.regrouped, !m.onTrial, m.wiring.FailoverAfter
		t.mu.Unlock()
		var poll <-chan time.Time
		if !alone {
			poll = time.After(healthPoll)
		}
		select {
		case <-regrouped:
		case <-poll:
			if since := m.status.FailingSince(); !since.IsZero() && (!wasWell || time.Since(since) >= patience) {
				return true, wasWell
			}
		case <-ctx.Done():
			return false, false
		}
	}
}
