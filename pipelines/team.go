package pipelines

import (
	"context"
	"slices"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
)

// team shares one channel among its sinks. Those of the highest priority that are well take batches
// in turn. One that fails is stopped, so that its batches go back to the channel, and is then run again
// on trial: it holds one batch at a time until it has acknowledged one. A sink that is alone just runs.
type team struct {
	channel *channel

	mu      sync.Mutex
	members []*member
	// waiting are the members in Take, longest first. Only taker is in the channel's own Take.
	waiting   []*member
	taker     *member
	interrupt context.CancelFunc // the taker
	changed   chan struct{}
	regrouped chan struct{} // like changed, but only for members
	// returned says that the last delivery to end was handed back.
	returned bool
}

// member is one sink's component.Intake.
type member struct {
	opened[component.Sink]
	team *team
	// These are set when it starts.
	task
	draining      <-chan struct{}
	startDraining context.CancelFunc

	// Guarded by the team's mu.
	wiring  sinkWiring
	onTrial bool
	holds   int
	// leaving keeps new batches from it. It still outranks others, so that they don't step in for a moment.
	leaving bool
}

func newTeam(channel *channel) *team {
	return &team{channel: channel, changed: make(chan struct{}), regrouped: make(chan struct{})}
}

// regroup sets the members, from the sinks' blocks.
func (t *team) regroup(parts []*part[component.Sink], sinks map[string]*member) {
	t.update(func() {
		t.members = nil
		for _, p := range parts {
			if m := sinks[p.name]; m != nil {
				m.wiring, m.onTrial = p.sinkWiring, m.onTrial && len(parts) > 1
				t.members = append(t.members, m)
			}
		}
		close(t.regrouped)
		t.regrouped = make(chan struct{})
	})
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
		if !m.leaving && !t.outranks(m) && (!m.onTrial || m.holds == 0) && (next == nil || m.wiring.Priority > next.wiring.Priority) {
			next = m
		}
	}
	return next
}

// outranks reports whether a member of higher priority is well. The caller holds mu.
func (t *team) outranks(m *member) bool {
	return slices.ContainsFunc(t.members, func(other *member) bool { return !other.onTrial && other.wiring.Priority > m.wiring.Priority })
}

// standing tells whether it waits for one of higher priority, and whether it has failed and has yet to deliver
// again, though its own Status knows of no failure then.
func (m *member) standing() (standby, unproven bool) {
	t := m.team
	t.mu.Lock()
	defer t.mu.Unlock()
	standby = t.outranks(m)
	// With all on trial and nothing to try them with, the agent must count as ready, or it might never get anything.
	untried := !t.returned && !slices.ContainsFunc(t.members, func(other *member) bool { return !other.onTrial || other.holds > 0 })
	return standby, m.onTrial && (m.holds > 0 || !standby && !untried)
}

// isBusy reports whether it holds a batch, or may be about to.
func (m *member) isBusy() bool {
	m.team.mu.Lock()
	defer m.team.mu.Unlock()
	return m.holds > 0 || m.team.taker == m
}

func (t *team) hasReturned() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.returned
}

// isFailing reports whether none of the sinks can deliver.
func (t *team) isFailing() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(t.members, func(m *member) bool { return m.status.FailingSince().IsZero() })
}

func (m *member) Draining() <-chan struct{} { return m.draining }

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
		d, err := t.channel.component.Take(turn)
		if err != nil && turn.Err() != nil && ctx.Err() == nil {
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
		m.meter.show(d.Batch())
		return heldDelivery{d, m, int64(d.Batch().Len()), int64(d.Batch().Size())}, nil
	}
}

// awaitTurn returns a context that ends with the turn.
func (m *member) awaitTurn(ctx context.Context) (turn context.Context, err error) {
	for t := m.team; ; {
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
			return nil, ctx.Err()
		}
	}
}

func (t *team) endTurn() {
	t.interrupt()
	t.taker = nil
}

type heldDelivery struct {
	component.Delivery
	by *member
	// The batch may be unloaded by the time it is acknowledged.
	events, bytes int64
}

func (d heldDelivery) Ack() {
	m := d.by
	m.meter.add(d.events, d.bytes)
	m.team.channel.meter.acked.Add(d.events)
	m.team.update(func() {
		m.team.returned = false
		if m.holds--; m.onTrial {
			m.onTrial = false
			m.log.Info("well again, and taking batches", "priority", m.wiring.Priority)
		}
	})
	d.Delivery.Ack()
}

func (d heldDelivery) Return() {
	d.Delivery.Return()
	d.by.team.update(func() { d.by.holds, d.by.team.returned = d.by.holds-1, true })
}
