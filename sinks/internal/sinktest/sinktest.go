// Package sinktest stands in for the pipeline in the tests of sinks.
package sinktest

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Rig is an open sink with its channel, dead-letter store and log.
type Rig struct {
	Env  component.Env
	Sink component.Sink

	t     *testing.T
	ready chan component.Delivery

	mu      sync.Mutex
	unacked int
	letters []string
	log     strings.Builder
}

// Open opens a sink block with this body.
func Open(t *testing.T, sink component.Type[component.Sink], body string) *Rig {
	t.Helper()
	r := &Rig{t: t, ready: make(chan component.Delivery, 1024)}
	log := slog.New(slog.NewTextHandler(r, nil))
	r.Env = component.Env{Name: "test", StateDir: t.TempDir(), Log: log, Status: component.NewStatus(log), DeadLetters: r}
	var err error
	if r.Sink, err = componenttest.Sink(t, sink, body).Open(r.Env); err != nil {
		t.Fatal(err)
	}
	return r
}

// Run runs the sink until stop is called or the test ends.
func (r *Rig) Run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.Sink.Run(ctx, r) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(stop)
	return stop
}

// Add queues a batch.
func (r *Rig) Add(b *event.Batch) {
	r.mu.Lock()
	r.unacked++
	r.mu.Unlock()
	r.ready <- delivery{r, b}
}

// Deliver queues a batch, and waits until all are acknowledged.
func (r *Rig) Deliver(b *event.Batch) {
	r.t.Helper()
	r.Add(b)
	r.Drain()
}

// Drain waits until all batches are acknowledged.
func (r *Rig) Drain() {
	r.t.Helper()
	r.Await("the acknowledgements", func() bool { return r.Unacked() == 0 })
}

// Unacked counts the batches that are not acknowledged.
func (r *Rig) Unacked() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unacked
}

// Await waits for a condition, so long that only a hang fails the test.
func (r *Rig) Await(what string, holds func() bool) {
	r.t.Helper()
	for ctx := componenttest.Context(r.t); !holds(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			r.t.Fatalf("waited in vain for %s; the log:\n%s", what, r.Log())
		}
	}
}

// Take implements component.Intake.
func (r *Rig) Take(ctx context.Context) (component.Delivery, error) {
	select {
	case d := <-r.ready:
		return d, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Draining is never closed.
func (*Rig) Draining() <-chan struct{} { return nil }

// Put keeps dead letters.
func (r *Rig) Put(_ context.Context, b *event.Batch, reason string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range b.Len() {
		r.letters = append(r.letters, string(b.Body(i))+": "+reason)
	}
	return nil
}

// PutKeyed is Put.
func (r *Rig) PutKeyed(ctx context.Context, _ string, b *event.Batch, reason string) error {
	return r.Put(ctx, b, reason)
}

// Letters returns "body: reason" for each dead event.
func (r *Rig) Letters() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.letters)
}

// Write adds to the log.
func (r *Rig) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(text)
}

// Log returns what was logged.
func (r *Rig) Log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

type delivery struct {
	rig   *Rig
	batch *event.Batch
}

func (d delivery) Batch() *event.Batch { return d.batch }
func (d delivery) Return()             { d.rig.ready <- d }

func (d delivery) Ack() {
	d.rig.mu.Lock()
	defer d.rig.mu.Unlock()
	d.rig.unacked--
}
