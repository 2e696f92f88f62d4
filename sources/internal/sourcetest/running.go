package sourcetest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Running is a source that runs until Stop or the test's end, with a pipeline that can be full.
type Running struct {
	Pipeline
	Source component.Source
	Status *component.Status

	t      testing.TB
	room   chan struct{}
	cancel context.CancelFunc
	done   chan error
}

// Start opens and runs a source.
func Start(t testing.TB, settings component.Opener[component.Source]) *Running {
	t.Helper()
	r := &Running{t: t, room: make(chan struct{}, 1), done: make(chan error, 1)}
	r.room <- struct{}{}
	env := r.Env()
	var err error
	if r.Source, err = settings.Open(env); err != nil {
		t.Fatal(err)
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.Status = env.Status
	go func() { r.done <- r.Source.Run(ctx, r); close(r.done) }()
	t.Cleanup(func() {
		r.Stop()
		if err := r.Source.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// Fill makes Emit wait until free is called.
func (r *Running) Fill() (free func()) {
	<-r.room
	return func() { r.room <- struct{}{} }
}

// Emit waits while the pipeline is full.
func (r *Running) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	select {
	case <-r.room:
		r.room <- struct{}{}
	case <-ctx.Done():
	}
	return r.Pipeline.Emit(ctx, b, commit)
}

// Stop ends the source, which must return no error.
func (r *Running) Stop() {
	r.cancel()
	if err := <-r.done; err != nil {
		r.t.Error(err)
	}
}

// Await waits for a condition, so long that only a hang fails the test.
func (r *Running) Await(what string, holds func() bool) {
	r.t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("waited in vain for %s; counters: %v; log:\n%s", what, r.Status.Counters(), r.Log())
		}
	}
}

// ExpectBodies waits for so many events, which must have these bodies.
func (r *Running) ExpectBodies(want ...string) []Event {
	r.t.Helper()
	r.Await("the events", func() bool { return len(r.Events()) >= len(want) })
	events := r.Events()
	if got := Bodies(events); !slices.Equal(got, want) {
		r.t.Fatalf("got the bodies %.100q\nwant %.100q", got, want)
	}
	return events
}

// ExpectLog waits until the log has a text.
func (r *Running) ExpectLog(want string) {
	r.t.Helper()
	r.Await("the log to say "+want, func() bool { return strings.Contains(r.Log(), want) })
}
