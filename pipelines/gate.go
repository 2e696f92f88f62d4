package pipelines

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// maxOverfillBytes bounds what one source may put into full channels in one reload. It is well above
// what a socket's buffers hold by default.
const maxOverfillBytes = 64 << 20

// gate is a reload's hold on an emitter: it can keep batches out, and hurry those that are inside.
type gate struct {
	mu     sync.Mutex
	pass   *pass
	shut   chan struct{} // nil while it is open, and closed to open it
	inside int
	// stragglers are those of inside that came with an earlier pass.
	stragglers int
}

// pass is shared by the batches that enter between two reloads.
type pass struct {
	patience   context.Context
	hurry      context.CancelFunc
	overfilled atomic.Int64
}

func newGate() *gate {
	g := new(gate)
	g.open()
	return g
}

// enter waits while the gate is shut. Unless it fails, the caller must leave.
func (g *gate) enter(ctx context.Context) (*pass, error) {
	for {
		g.mu.Lock()
		pass, shut := g.pass, g.shut
		if shut == nil {
			g.inside++
			g.mu.Unlock()
			return pass, nil
		}
		g.mu.Unlock()
		select {
		case <-shut:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (g *gate) leave(p *pass) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; p != g.pass {
		g.stragglers--
	}
}

// hasStragglers reports whether a batch may be on its way to a channel that the source has left since.
func (g *gate) hasStragglers() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stragglers > 0
}

func (g *gate) isEmpty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.inside == 0
}

// pause keeps further batches out, and hurries those inside.
func (g *gate) pause() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pass.hurry(); g.shut == nil {
		g.shut = make(chan struct{})
	}
}

// rush lets batches in, and hurries them all.
func (g *gate) rush() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pass.hurry()
	g.unshut()
}

// open lets batches in, to wait for room as usual.
func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pass == nil || g.pass.isHurried() {
		g.pass, g.stragglers = new(pass), g.inside
		g.pass.patience, g.pass.hurry = context.WithCancel(context.Background())
	}
	g.unshut()
}

func (g *gate) unshut() {
	if g.shut != nil {
		close(g.shut)
		g.shut = nil
	}
}

func (p *pass) isHurried() bool { return p.patience.Err() != nil }

// put is Channel.Put, but once hurried it goes past a full channel's limit.
func (p *pass) put(ctx context.Context, to component.Channel, b *event.Batch, safe func()) error {
	elastic, can := to.(optional.Overfiller)
	if can && !p.isHurried() {
		patient, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(p.patience, cancel)()
		if err := to.Put(patient, b, safe); err == nil || !p.isHurried() {
			return err
		}
	}
	if can && p.overfilled.Add(int64(b.Footprint())) <= maxOverfillBytes {
		return elastic.Overfill(ctx, b, safe)
	}
	return to.Put(ctx, b, safe)
}
