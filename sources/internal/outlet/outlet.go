// Package outlet is the way into the pipeline for sources whose input can't be read again. They go on
// emitting for a while after the stop, and count what they then have to give up.
package outlet

import (
	"context"
	"sync"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// GraceTime is how long a full channel is waited for after the stop. It is less than what a
// pipeline grants its components, even with a shutdown_timeout of zero.
const GraceTime = 4 * time.Second

// Outlet takes batches from any goroutine. Once its context has ended, it counts what it is given
// as lost, so that its users need no second way to stop.
type Outlet struct {
	ctx    context.Context
	cancel context.CancelFunc
	env    component.Env

	mu  sync.Mutex // all batches are of one stream, and so take turns
	out component.Emitter
}

// Open returns an outlet whose context ends graceTime after ctx.
func Open(ctx context.Context, graceTime time.Duration, out component.Emitter, env component.Env) *Outlet {
	o := &Outlet{env: env, out: out}
	o.ctx, o.cancel = Outlive(ctx, graceTime)
	return o
}

// Context bounds other waits for the pipeline, such as for the dead-letter store.
func (o *Outlet) Context() context.Context { return o.ctx }

// Emit takes over b, and waits while a channel is full.
func (o *Outlet) Emit(b *event.Batch) {
	events, bytes := b.Len(), b.Size()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.out.Emit(o.ctx, b, func() {}) != nil {
		o.Lose(events, bytes)
	}
}

// Lose counts what had arrived and is given up.
func (o *Outlet) Lose(events, bytes int) {
	if events+bytes > 0 {
		o.env.Status.Count("lost_events", int64(events))
		o.env.Status.Count("lost_bytes", int64(bytes))
	}
}

// Close logs what was lost.
func (o *Outlet) Close() {
	o.cancel()
	if counters := o.env.Status.Counters(); counters["lost_events"]+counters["lost_bytes"] > 0 {
		o.env.Log.Error("events that had arrived were lost at the stop: a channel stayed full, or a sender kept sending",
			"events", counters["lost_events"], "bytes", counters["lost_bytes"])
	}
}

// Outlive returns a context that ends some time after ctx.
func Outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { forget(); cancel() }
}
