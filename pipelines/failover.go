package pipelines

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

const (
	healthPoll = 50 * time.Millisecond
	// A sink that was stopped rests before its trial, twice as long after each that it fails.
	firstRest = 500 * time.Millisecond
	lastRest  = 15 * time.Second
)

// team shares one channel among several sinks. Those of the highest priority that are well take batches
// in turn. One that fails is stopped, so that its batches go back to the channel, and is then run again
// on trial: it holds one batch at a time until it has acknowledged one.
type team struct {
	channel component.Intake
	members []*member

	mu sync.Mutex
	// waiting are the members in Take, longest first. Only taker is in the channel's own Take.
	waiting   []*member
	taker     *member
	interrupt context.CancelFunc // the taker
	changed   chan struct{}
}

// member is one sink's component.Intake.
type member struct {
	team   *team
	wiring sinkWiring
	sink   component.Sink
	status *component.Status
	log    *slog.Logger

	// Guarded by the team's mu.
	onTrial bool
	holds   int
}

func newTeam(channel component.Intake) *team {
	return &team{channel: channel, changed: make(chan struct{})}
}

// join is for the time before any member runs.
func (t *team) join(sink opened[component.Sink]) *member {
	m := &member{team: t, wiring: sink.sinkWiring, sink: sink.component, status: sink.status, log: sink.log}
	t.members = append(t.members, m)
	return m
}

// update makes a change, and then gives the turn to the member that it is due to.
func (t *team) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if t.taker != nil && t.taker != t.next() {
		t.interrupt()
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// next returns the waiting member that gets the next batch, or nil.
func (t *team) next() (next *member) {
	for _, m := range t.waiting {
		outranked := slices.ContainsFunc(t.members, func(other *member) bool {
			return !other.onTrial && other.wiring.Priority > m.wiring.Priority
		})
		if !outranked && (!m.onTrial || m.holds == 0) && (next == nil || m.wiring.Priority > next.wiring.Priority) {
			next = m
		}
	}
	return next
}

func (m *member) Draining() <-chan struct{} { return m.team.channel.Draining() }

func (m *member) Take(ctx context.Context) (component.Delivery, error) {
	t := m.team
	leave := func() {
		i := slices.Index(t.waiting, m)
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
	t.update(func() { t.waiting = append(t.waiting, m) })
	for {
		turn, err := m.awaitTurn(ctx)
		if err != nil {
			t.update(leave)
			return nil, err
		}
		d, err := t.channel.Take(turn)
		if err != nil && turn.Err() != nil {
			t.update(t.endTurn)
			continue
		}
		t.update(func() {
			t.endTurn()
			if leave(); err == nil {
				m.holds++
			}
		})
		if err != nil {
			return nil, err
		}
		return heldDelivery{d, m}, nil
	}
}

// awaitTurn returns a context that ends with the turn.
func (m *member) awaitTurn(ctx context.Context) (turn context.Context, err error) {
	for t := m.team; ctx.Err() == nil; {
		t.mu.Lock()
		if t.taker == nil && t.next() == m {
			t.taker = m
			turn, t.interrupt = context.WithCancel(ctx)
			t.mu.Unlock()
			return turn, nil
		}
		changed := t.changed
		t.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (t *team) endTurn() {
	t.interrupt()
	t.taker = nil
}

type heldDelivery struct {
	component.Delivery
	by *member
}

func (d heldDelivery) Ack() {
	m := d.by
	m.team.update(func() {
		if m.holds--; m.onTrial {
			m.onTrial = false
			m.log.Info("well again, and taking batches", "priority", m.wiring.Priority)
		}
	})
	d.Delivery.Ack()
}

func (d heldDelivery) Return() {
	d.Delivery.Return()
	d.by.team.update(func() { d.by.holds-- })
}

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
		err := m.sink.Run(running, m)
		stop()
		watcher.Wait()
		if err != nil || !failed {
			return err
		}
		m.team.update(func() { m.onTrial = true }) // again, since it may have acknowledged as it stopped
		if wasWell {
			rest = firstRest
			m.status.Count("failover_times", 1)
			m.log.Warn("failing; the channel's other sinks take its batches until it is well again", "priority", m.wiring.Priority)
		}
		select {
		case <-time.After(rest):
			m.status.SetFailing(false)
		case <-ctx.Done():
			return nil
		}
	}
}

// awaitFailure waits until the sink has been failing for failover_after or, on trial, at all.
func (m *member) awaitFailure(ctx context.Context) (failed, wasWell bool) {
	poll := time.NewTicker(healthPoll)
	defer poll.Stop()
	for !failed {
		select {
		case <-poll.C:
		case <-ctx.Done():
			return false, false
		}
		if since := m.status.FailingSince(); !since.IsZero() {
			m.team.mu.Lock()
			wasWell = !m.onTrial
			m.team.mu.Unlock()
			failed = !wasWell || time.Since(since) >= m.wiring.FailoverAfter
		}
	}
	return true, wasWell
}
