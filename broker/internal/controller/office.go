package controller

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/liveness"
	"github.com/millrace/millrace/broker/internal/metadata"
)

const (
	dutiesEvery  = 100 * time.Millisecond
	probeTimeout = 200 * time.Millisecond
	// predecessorGrace is the least time that the last controller gets to report to this one.
	predecessorGrace = time.Second
)

// office is one term as the controller.
type office struct {
	mu      sync.Mutex
	monitor *liveness.Monitor
}

func (o *office) with(use func(*liveness.Monitor, time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	use(o.monitor, time.Now())
}

// holdOffices does the controller's duties whenever this member leads Raft.
func (c *Controller) holdOffices(g *group) {
	var term sync.WaitGroup
	end := func() {}
	for c.closing.Err() == nil {
		leads := false
		select {
		case leads = <-g.LeaderCh():
		case <-g.log.stalls:
			leads = g.State() == raft.Leader // it takes office anew, which waits for the disk
		case <-c.closing.Done():
		}
		end()
		if term.Wait(); leads {
			ctx, cancel := context.WithCancel(c.closing)
			end = cancel
			term.Go(func() { c.holdOffice(ctx, g) })
		}
	}
	end()
	term.Wait()
}

func (c *Controller) holdOffice(ctx context.Context, g *group) {
	for g.wait(g.Barrier(0)) != nil {
		if !pause(ctx, retryGap, nil) {
			return
		}
	}
	o := &office{monitor: liveness.New(c.config.SessionTimeout)}
	// The last controller has probably failed, and a whole new timeout would be added to the election's.
	if last := c.previous.Load(); last != nil && last.id != c.id {
		image, now := c.Image(), time.Now()
		silence := min(now.Sub(last.at), c.config.SessionTimeout-predecessorGrace)
		o.monitor.SilentSince(metadata.Session{ID: last.id, Epoch: image.Brokers[last.id].Epoch}, now.Add(-silence), image, now)
	}
	c.office.Store(o)
	defer c.office.Store(nil)
	if c.tookOffice.Fire(); c.node.IsAlone() {
		<-ctx.Done()
		return
	}
	c.logger.Info("this broker is now the controller")
	for rebalancedAt := time.Now(); ctx.Err() == nil; pause(ctx, dutiesEvery, nil) {
		c.judgeBrokers(ctx, o)
		c.tendMembers()
		_ = c.publishDefaults() // as with every duty, the next round tries again
		if c.config.RebalanceEvery > 0 && time.Since(rebalancedAt) >= c.config.RebalanceEvery {
			rebalancedAt = time.Now()
			c.rebalance()
		}
	}
}

// decide commits a command of the controller's own.
func (c *Controller) decide(command metadata.Command) error {
	result, err := c.commit(command)
	if err != nil {
		return err
	}
	return result.err()
}

func (c *Controller) judgeBrokers(ctx context.Context, o *office) {
	var commands []metadata.Command
	var suspects []metadata.Session
	o.with(func(m *liveness.Monitor, now time.Time) { _, suspects = m.Due(c.Image(), now) })
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes sync.WaitGroup
	for _, s := range suspects {
		probes.Go(func() {
			if s.ID != c.id && c.node.IsRefusing(ctx, s.ID) {
				o.with(func(m *liveness.Monitor, now time.Time) { m.SilentSince(s, time.Time{}, c.Image(), now) })
			}
		})
	}
	probes.Wait()
	o.with(func(m *liveness.Monitor, now time.Time) { commands, _ = m.Due(c.Image(), now) })
	for _, command := range commands {
		_ = c.decide(command)
	}
}

func (c *Controller) publishDefaults() error {
	if c.Image().Defaults == c.config.Defaults {
		return nil
	}
	return c.decide(metadata.Command{SetDefaults: &c.config.Defaults})
}

func (c *Controller) rebalance() {
	if displaced := c.Image().Displaced(); len(displaced) > 0 {
		_ = c.decide(metadata.Command{ElectLeaders: &metadata.ElectLeaders{Partitions: displaced}})
	}
}
