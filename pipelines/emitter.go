package pipelines

import (
	"context"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

const emittedCounter = "emitted_events"

// emitter gives batches to a set of channels. Those report safety in any order; it commits the
// unbroken safe prefix of each stream.
type emitter struct {
	channels []component.Channel
	status   *component.Status

	mu      sync.Mutex // also held while a commit runs, which keeps commits in order
	streams map[string][]*ticket
}

// ticket is a batch that is emitted and not yet committed.
type ticket struct {
	unsafeIn int // channels
	commit   func()
}

func newEmitter(channels []component.Channel, status *component.Status) *emitter {
	return &emitter{channels: channels, status: status, streams: map[string][]*ticket{}}
}

func (e *emitter) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	if err := ctx.Err(); err != nil {
		return err
	}
	// The extra count is ours, until every channel has the batch.
	stream, t := b.Stream(), &ticket{unsafeIn: 1, commit: commit}
	channels := e.channels
	if b.Len() == 0 {
		channels = nil
	}
	t.unsafeIn += len(channels)
	e.mu.Lock()
	e.streams[stream] = append(e.streams[stream], t)
	e.mu.Unlock()

	safe := func() { e.markSafe(stream, t) }
	for _, channel := range channels {
		if err := channel.Put(ctx, b, safe); err != nil {
			return err
		}
	}
	e.status.Count(emittedCounter, int64(b.Len()))
	safe()
	return nil
}

func (e *emitter) markSafe(stream string, t *ticket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t.unsafeIn--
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
