package matrix

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// What every client's Consume sets. A session outlasts the test's patience, so that only a member's
// LeaveGroup can take it out of the group in time.
const (
	SessionTimeout = agenttest.Patience + 30*time.Second
	Tick           = 100 * time.Millisecond // between heartbeats, between commits, and the longest fetch
)

// member is one call of a client's Consume.
type member struct {
	stop context.CancelFunc
	done chan struct{}

	mu        sync.Mutex
	delivered []Delivery // since the last take
}

func (g *group) join() {
	ctx, stop := context.WithCancel(g.Context())
	m := &member{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(m.done)
		if err := g.client.Consume(ctx, Membership{g.addr, g.name, g.name, g.cooperative}, m.deliver); err != nil {
			g.Errorf("consume: %v", err)
		}
	}()
	g.Cleanup(func() { g.stop(m) })
	g.members = append(g.members, m)
}

// leave stops the oldest member, which leads the group.
func (g *group) leave() {
	g.Helper()
	oldest := g.members[0]
	g.members = g.members[1:]
	g.stop(oldest)
	g.must(difference(oldest.take(), nil))
}

func (g *group) stop(m *member) {
	m.stop()
	agenttest.WaitFor(g, "a member to stop", m.stopped)
}

func (m *member) stopped() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (m *member) deliver(d Delivery) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delivered = append(m.delivered, d)
}

func (m *member) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.delivered)
}

// take returns the deliveries by partition, and those of a partition in the order in which they came.
func (m *member) take() []Delivery {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.delivered
	m.delivered = nil
	slices.SortStableFunc(taken, func(a, b Delivery) int { return cmp.Compare(a.Partition, b.Partition) })
	return taken
}
