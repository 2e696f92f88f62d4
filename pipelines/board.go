package pipelines

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

// board is what a run shows of itself: its live.Pipeline.
type board struct {
	started time.Time
	dataDir string
	taps    taps

	mu      sync.Mutex
	phase   live.Phase
	current *graph
	meters  map[string]*meter // by block
	broker  Broker            // nil unless it is open
	letters *deadletter.Writer

	reloads, failedReloads int64
	lastReload             *live.Reload
}

func newBoard(dataDir string, plan *Pipeline) *board {
	return &board{started: time.Now(), dataDir: dataDir, phase: live.Starting, current: newGraph(plan), meters: map[string]*meter{}}
}

func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *board) graph() *graph {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

func (b *board) meter(id string) *meter {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.meterOf(id)
}

// meterOf is for a caller that holds mu.
func (b *board) meterOf(id string) *meter {
	if b.meters[id] == nil {
		b.meters[id] = newMeter(id, &b.taps)
	}
	return b.meters[id]
}

// publish makes g the graph, which nobody changes afterwards. It returns the blocks that are gone with that.
func (b *board) publish(g *graph) (gone []account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = g
	for _, s := range g.sources {
		s.meter.follow(s.status, nil)
	}
	for _, c := range g.channels {
		gauge, _ := c.component.(optional.Gauged)
		c.meter.follow(c.status, gauge)
	}
	for _, s := range g.sinks {
		s.meter.follow(s.status, nil)
	}
	ids := g.plan.ids()
	for id, m := range b.meters {
		if !slices.Contains(ids, id) {
			gone = append(gone, account{id: id, counters: m.counters()})
			delete(b.meters, id)
		}
	}
	return gone
}

// account is what the log tells of a block.
type account struct {
	id       string
	counters map[string]int64
	troubles map[string]error
}

func (b *board) accounts() (all []account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range b.current.plan.ids() {
		m := b.meterOf(id)
		all = append(all, account{id, m.counters(), m.status.Troubles()})
	}
	return all
}

// keepSampling gives every Snapshot a past to work its rates out from.
func (b *board) keepSampling(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		b.update(func() {
			for _, m := range b.meters {
				m.takeSample(time.Now())
			}
		})
	}
}

func (b *board) Snapshot() live.Snapshot {
	var letters *deadletter.Writer
	if b.update(func() { letters = b.letters }); letters != nil {
		letters.Refresh()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s := live.Snapshot{
		Time: time.Now(), Started: b.started, Phase: b.phase, DataDir: b.dataDir,
		Reloads: b.reloads, FailedReloads: b.failedReloads, Blocks: b.current.plan.outline(),
	}
	if b.broker != nil {
		s.Broker, s.OpenBroker = b.broker.Addr(), b.broker
	}
	if b.lastReload != nil {
		s.LastReload = new(*b.lastReload)
	}
	for i := range s.Blocks {
		b.describe(&s.Blocks[i], s.Time)
	}
	return s
}

func (b *board) describe(block *live.Block, now time.Time) {
	m := b.meterOf(block.ID())
	block.Flow, block.Fill = m.measure(now)
	block.Counters = m.counters()
	done, total := m.status.Progress()
	block.LagBytes = max(0, total-done)
	present, latest := m.status.History()
	for _, t := range present {
		block.Troubles = append(block.Troubles, live.Trouble(t))
	}
	if latest = cmp.Or(latest, m.earlierError); latest != nil {
		block.LastError = new(live.Trouble(*latest))
	}
	var standby, unproven bool
	if sink := b.current.sinks[block.Name]; sink != nil && block.Kind == kindSink {
		standby, unproven = sink.standing()
	}
	switch block.Halted = unproven || !m.status.FailingSince().IsZero(); {
	case len(present) > 0 || block.Halted:
		block.State = live.Failing
	case m.isFull():
		block.State = live.Full
	case block.Kind == kindSource && b.isWaiting(m, block.Channels):
		block.State = live.Waiting
	case standby:
		block.State = live.Standby
	default:
		block.State = live.Well
	}
}

func (b *board) isWaiting(source *meter, channels []string) bool {
	underWay, stalled := source.puts.state()
	return stalled || underWay && slices.ContainsFunc(channels, func(name string) bool {
		c := b.current.channels[name]
		return c != nil && c.meter.isFull()
	})
}

func (b *board) Files(name string) []optional.FileProgress {
	if s := b.graph().sources[name]; s != nil {
		if lister, ok := s.component.(optional.FileLister); ok {
			return lister.Files()
		}
	}
	return nil
}

func (b *board) DialBroker(ctx context.Context, addr string) (net.Conn, error) {
	var broker Broker
	if b.update(func() { broker = b.broker }); broker == nil {
		return nil, errors.New("no bundled broker is running")
	}
	return broker.Dial(ctx, addr)
}

// outline returns the blocks of a Snapshot, with only what the files say.
func (p *Pipeline) outline() []live.Block {
	blocks := slices.Concat(outlineOf(p.sources), outlineOf(p.channels), outlineOf(p.sinks), []live.Block{{Kind: kindDeadLetter}})
	if p.broker != nil {
		blocks = append(blocks, live.Block{Kind: kindBroker})
	}
	return blocks
}

func outlineOf[C any](parts []*part[C]) (blocks []live.Block) {
	for _, p := range parts {
		block := live.Block{Kind: p.kind, Type: p.typeName, Name: p.name}
		for _, name := range p.channels {
			block.Channels = append(block.Channels, string(name))
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func (p *Pipeline) ids() (ids []string) {
	for _, block := range p.outline() {
		ids = append(ids, block.ID())
	}
	return ids
}
