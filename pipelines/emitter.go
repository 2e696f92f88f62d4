package pipelines

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

const emittedCounter = "emitted_events"

// emitter gives batches to a set of channels. Those report safety in any order; it commits the
// unbroken safe prefix of each stream, also across a change of its wiring.
type emitter struct {
	meter  *meter
	status *component.Status
	gate   *gate
	wiring atomic.Pointer[wiring]

	mu      sync.Mutex // also held while a commit runs, which keeps commits in order
	streams map[string][]*ticket
	// unsafe counts the shares that channels have got, or are getting, and have not made safe.
	unsafe int
	// torn says that only some channels have got a batch, and detached that the source takes no more commits.
	torn, detached bool
}

// wiring is where an emitter's batches go. Without a shaper, every channel gets every event.
type wiring struct {
	channels []*channel
	shaper   *shaper
}

// ticket is a batch that is emitted and not yet committed.
type ticket struct {
	stream   string
	unsafeIn int // channels
	commit   func()
}

func newEmitter(meter *meter, status *component.Status) *emitter {
	return &emitter{meter: meter, status: status, gate: newGate(), streams: map[string][]*ticket{}}
}

func (e *emitter) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	t := e.issue(b, commit)
	pass, err := e.gate.enter(ctx)
	if err == nil {
		defer e.gate.leave(pass)
		err = e.put(ctx, b, t, e.wiring.Load(), pass)
	}
	return e.conclude(b, t, err)
}

// issue returns a ticket with one extra count, which is ours until conclude.
func (e *emitter) issue(b *event.Batch, commit func()) *ticket {
	t := &ticket{stream: b.Stream(), unsafeIn: 1, commit: commit}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.streams[t.stream] = append(e.streams[t.stream], t)
	return t
}

func (e *emitter) conclude(b *event.Batch, t *ticket, err error) error {
	if err != nil {
		e.withdraw(t)
		return err
	}
	e.status.Count(emittedCounter, int64(b.Len()))
	e.meter.count(b)
	e.mu.Lock()
	defer e.mu.Unlock()
	t.unsafeIn--
	e.commitSafe(t.stream)
	return nil
}

func (e *emitter) put(ctx context.Context, b *event.Batch, t *ticket, w *wiring, pass *pass) error {
	if err := ctx.Err(); err != nil || b.Len() == 0 {
		return err
	}
	e.meter.puts.begin()
	defer e.meter.puts.end()
	shares, err := e.split(ctx, b, w)
	given := false
	for i, share := range shares {
		if share == nil {
			continue
		}
		if err == nil {
			err = e.give(ctx, share, t, w.channels[i], pass)
			given = given || err == nil
		}
		share.Release()
	}
	if given && err != nil && t.stream != "" {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.torn = true
	}
	return err
}

func (e *emitter) give(ctx context.Context, share *event.Batch, t *ticket, to *channel, pass *pass) error {
	countUnsafe := func(n int) {
		to.unsafe.Add(int64(n))
		e.mu.Lock()
		defer e.mu.Unlock()
		t.unsafeIn, e.unsafe = t.unsafeIn+n, e.unsafe+n
		e.commitSafe(t.stream)
	}
	countUnsafe(1)
	to.meter.puts.begin()
	defer to.meter.puts.end()
	if err := pass.put(ctx, to.component, share, func() { countUnsafe(-1) }); err != nil {
		countUnsafe(-1)
		return err
	}
	to.meter.count(share)
	to.meter.show(share)
	return nil
}

// split returns each channel's share of b, which may be nil.
func (e *emitter) split(ctx context.Context, b *event.Batch, w *wiring) ([]*event.Batch, error) {
	if w.shaper != nil {
		return w.shaper.split(ctx, b, w.channels, e.meter)
	}
	e.meter.show(b)
	for range w.channels {
		b.Retain()
	}
	return slices.Repeat([]*event.Batch{b}, len(w.channels)), nil
}

// withdraw gives up a batch that is never committed. In a stream, it keeps later ones from being
// committed too, since a cursor must not pass it. Batches without one have no order.
func (e *emitter) withdraw(t *ticket) {
	if t.stream != "" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.streams[""] = slices.DeleteFunc(e.streams[""], func(other *ticket) bool { return other == t })
	e.commitSafe("")
}

func (e *emitter) commitSafe(stream string) {
	waiting := e.streams[stream]
	for len(waiting) > 0 && waiting[0].unsafeIn == 0 && !e.detached {
		waiting[0].commit()
		waiting = waiting[1:]
	}
	if len(waiting) == 0 {
		delete(e.streams, stream)
		return
	}
	e.streams[stream] = waiting
}

// isSettled reports whether the source, once stopped, has had a commit for all that any channel has got.
func (e *emitter) isSettled() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.unsafe == 0 && !e.torn
}

// detach ends the commits, for a source that closes before its channels do.
func (e *emitter) detach() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.detached = true
}

// rewire holds from the next batch on, and opens the gate. A batch that is under way keeps its channels, but no
// longer waits for one that the source has left.
func (e *emitter) rewire(w *wiring) {
	old := e.wiring.Swap(w)
	if old != nil && slices.ContainsFunc(old.channels, func(c *channel) bool { return !slices.Contains(w.channels, c) }) {
		e.gate.pause()
	}
	e.gate.open()
}
