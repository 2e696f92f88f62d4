package pipelines

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

const emittedCounter = "emitted_events"

// emitter gives batches to a set of channels. Those report safety in any order; it commits the
// unbroken safe prefix of each stream.
type emitter struct {
	channels []component.Channel
	status   *component.Status
	// queued counts an event once for each channel that gets it.
	queued *atomic.Int64
	// Without a shaper, every channel gets every event. With one, names are those of the channels.
	shaper *shaper
	names  []hclconfig.ChannelName

	mu      sync.Mutex // also held while a commit runs, which keeps commits in order
	streams map[string][]*ticket
}

// ticket is a batch that is emitted and not yet committed.
type ticket struct {
	unsafeIn int // channels
	commit   func()
}

func newEmitter(channels []component.Channel, status *component.Status) *emitter {
	return &emitter{channels: channels, status: status, queued: new(atomic.Int64), streams: map[string][]*ticket{}}
}

func (e *emitter) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	// The extra count is ours, until every channel has its share.
	stream, t := b.Stream(), &ticket{unsafeIn: 1, commit: commit}
	e.mu.Lock()
	e.streams[stream] = append(e.streams[stream], t)
	e.mu.Unlock()
	if err := e.put(ctx, b, t); err != nil {
		e.withdraw(stream, t)
		return err
	}
	e.status.Count(emittedCounter, int64(b.Len()))
	e.markSafe(stream, t)
	return nil
}

func (e *emitter) put(ctx context.Context, b *event.Batch, t *ticket) error {
	if err := ctx.Err(); err != nil || b.Len() == 0 {
		return err
	}
	shares, err := e.split(ctx, b)
	stream := b.Stream()
	for i, share := range shares {
		if share == nil {
			continue
		}
		if err == nil {
			e.mu.Lock()
			t.unsafeIn++
			e.mu.Unlock()
			err = e.channels[i].Put(ctx, share, func() { e.markSafe(stream, t) })
		}
		if err == nil {
			e.queued.Add(int64(share.Len()))
		}
		share.Release()
	}
	return err
}

// split returns each channel's share of b, which may be nil.
func (e *emitter) split(ctx context.Context, b *event.Batch) ([]*event.Batch, error) {
	if e.shaper != nil {
		return e.shaper.split(ctx, b, e.names)
	}
	for range e.channels {
		b.Retain()
	}
	return slices.Repeat([]*event.Batch{b}, len(e.channels)), nil
}

func (e *emitter) markSafe(stream string, t *ticket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t.unsafeIn--
	e.commitSafe(stream)
}

// withdraw gives up a batch that is never committed. In a stream, it keeps later ones from being
// committed too, since a cursor must not pass it. Batches without one have no order.
func (e *emitter) withdraw(stream string, t *ticket) {
	if stream != "" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.streams[stream] = slices.DeleteFunc(e.streams[stream], func(other *ticket) bool { return other == t })
	e.commitSafe(stream)
}

func (e *emitter) commitSafe(stream string) {
	waiting := e.streams[stream]
	for len(waiting) > 0 && waiting[0].unsafeIn == 0 {
		waiting[0].commit()
		waiting = waiting[1:]
	}
	if len(waiting) == 0 {
		delete(e.streams, stream)
		return
	}
	e.streams[stream] = waiting
}
