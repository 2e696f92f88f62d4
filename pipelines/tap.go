package pipelines

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	maxTaps         = 16
	maxTapPerSecond = 10_000
	// A tap's reader may fall behind by so much.
	maxTapEvents = 1024
	maxTapBytes  = 4 << 20
)

// taps are those of a whole run.
type taps struct {
	mu   sync.Mutex             // held to replace open
	open atomic.Pointer[[]*tap] // nil while there is none
}

type tap struct {
	blocks []string // none means all sources

	mu      sync.Mutex
	out     chan live.Event // nil once it is closed
	pace    *rate.Limiter
	skipped int64
	// sizes are of the latest events, which may still be in out.
	sizes       []int
	queuedBytes int
}

func (b *board) Tap(ctx context.Context, blocks []string, perSecond int) (<-chan live.Event, error) {
	if perSecond < 1 || perSecond > maxTapPerSecond {
		return nil, fmt.Errorf("a tap gives from 1 to %d events a second, not %d", maxTapPerSecond, perSecond)
	}
	known := slices.DeleteFunc(b.graph().plan.ids(), func(id string) bool { return id == kindBroker })
	for _, id := range blocks {
		if !slices.Contains(known, id) {
			return nil, fmt.Errorf("there is no block %q to tap; use one of: %s", id, strings.Join(known, ", "))
		}
	}
	out := make(chan live.Event, maxTapEvents)
	t := &tap{blocks: slices.Clone(blocks), out: out, pace: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
	if !b.taps.replace(func(all []*tap) []*tap { return append(all, t) }) {
		return nil, fmt.Errorf("%d taps are open already, which is the limit", maxTaps)
	}
	context.AfterFunc(ctx, func() {
		b.taps.replace(func(all []*tap) []*tap { return slices.DeleteFunc(all, func(other *tap) bool { return other == t }) })
		t.mu.Lock()
		defer t.mu.Unlock()
		close(t.out)
		t.out = nil
	})
	return out, nil
}

// replace gives change a copy of the list. It refuses a result that is too long.
func (ts *taps) replace(change func([]*tap) []*tap) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	var all []*tap
	if open := ts.open.Load(); open != nil {
		all = slices.Clone(*open)
	}
	switch all = change(all); {
	case len(all) > maxTaps:
		return false
	case len(all) == 0:
		ts.open.Store(nil)
	default:
		ts.open.Store(&all)
	}
	return true
}

// offer copies as many events as the pace allows, spread over the batch. It never waits for the reader.
func (t *tap) offer(block string, b *event.Batch) {
	if !slices.Contains(t.blocks, block) && (len(t.blocks) > 0 || !strings.HasPrefix(block, kindSource+".")) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now, next := time.Now(), 0
	count := min(b.Len(), int(t.pace.TokensAt(now)), cap(t.out)-len(t.out))
	for n := 0; n < count && t.hasRoom(); n++ {
		i := n * b.Len() / count
		t.pace.AllowN(now, 1)
		t.send(block, b, i, t.skipped+int64(i-next))
		t.skipped, next = 0, i+1
	}
	t.skipped += int64(b.Len() - next)
}

func (t *tap) hasRoom() bool {
	for len(t.sizes) > len(t.out) {
		t.sizes, t.queuedBytes = t.sizes[1:], t.queuedBytes-t.sizes[0]
	}
	return t.queuedBytes < maxTapBytes
}

func (t *tap) send(block string, b *event.Batch, i int, skipped int64) {
	e := live.Event{Block: block, Time: b.Time(i), Headers: map[string]string{}, Body: bytes.Clone(b.Body(i)), Skipped: skipped}
	size := len(e.Body)
	for _, h := range b.AppendHeaders(nil, i) {
		e.Headers[h.Name] = h.Value
		size += len(h.Name) + len(h.Value)
	}
	t.sizes, t.queuedBytes = append(t.sizes, size), t.queuedBytes+size
	t.out <- e
}
