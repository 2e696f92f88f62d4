// Package component holds the contracts between a pipeline and its sources, interceptors, channels and sinks.
//
// A batch goes from a source, through each of its channels, to a sink. News that it is safe travels
// back the same way, and only then does the source move its cursor.
package component

import (
	"context"

	"github.com/millrace/millrace/pipelines/event"
)

// Source reads events from outside.
type Source interface {
	// Run reads until ctx ends, and then returns nil promptly. With Env.Once it returns by itself
	// when all that its input held is committed. It retries what an operator can mend; an error
	// stops the agent.
	Run(ctx context.Context, out Emitter) error
	// Close saves what has been committed. Commits may arrive between Run's return and Close, but
	// not later. Close is called even when Run was not.
	Close() error
}

// Emitter takes a source's batches. Batches of one stream are emitted by one goroutine at a time.
type Emitter interface {
	// Emit takes over b and gives it to the source's channels, waiting while one is full.
	//
	// commit is called once b and every earlier batch of its stream are safe in all of them: in the
	// order of emission, one at a time for a stream, from any goroutine, perhaps before Emit returns.
	// It must not block. An empty batch moves the cursor over input that gave no event.
	//
	// An error means that ctx ended. b is not committed then, nor is anything after it in its stream,
	// if it has one. Some of the channels may have got it.
	Emit(ctx context.Context, b *event.Batch, commit func()) error
}

// Interceptor changes or drops a source's events before they reach its channels.
type Interceptor interface {
	// Intercept reads b, which is not empty, and notes its changes in edits. It keeps neither, and must
	// not block. It is called concurrently, and again for events that are read again or replayed.
	Intercept(b *event.Batch, edits *event.Edits)
}

// Channel holds batches between sources and sinks. Its methods are safe for concurrent use.
type Channel interface {
	// Put queues b, waiting while the channel is full; an error means that ctx ended first. The
	// caller keeps its own hold on b. safe is called once, from any goroutine, when a crash can
	// no longer lose the batch, and never after Close has returned. It must not block.
	Put(ctx context.Context, b *event.Batch, safe func()) error
	// Take waits for the oldest batch that no sink holds; an error means that ctx ended, or that
	// the channel can't go on.
	Take(ctx context.Context) (Delivery, error)
	// Drain waits until every batch that was put has been acknowledged, or ctx ends.
	Drain(ctx context.Context) error
	// Close is called after the channel's sources and sinks have stopped.
	Close() error
}

// Delivery is a batch in a sink's hands. The sink ends it with one call of Ack or Return, from any
// goroutine and in any order, and does not read the batch afterwards.
type Delivery interface {
	Batch() *event.Batch
	// Ack says that every event has reached its destination or the dead-letter store.
	Ack()
	// Return hands the batch back, to be taken again before newer ones.
	Return()
}

// Sink sends events out.
type Sink interface {
	// Run sends what it takes until ctx ends. Then it returns the deliveries that it still holds,
	// and returns nil promptly. It retries what an operator can mend; an error stops the agent.
	//
	// After Run has returned nil it may be called again, to try a sink that was failing: see
	// Status.SetFailing.
	Run(ctx context.Context, in Intake) error
}

// Holder is a Sink that may keep events in its own folder after it has acknowledged them. Its Opener is a Keeper.
type Holder interface {
	// Drain waits until it has sent all that it keeps, or ctx ends. It is called beside Run.
	Drain(ctx context.Context) error
}

// Intake is a sink's side of its channel.
type Intake interface {
	// Take is Channel.Take.
	Take(ctx context.Context) (Delivery, error)
	// Draining is closed when the sources have stopped, so that waiting for more is of no use.
	Draining() <-chan struct{}
}
