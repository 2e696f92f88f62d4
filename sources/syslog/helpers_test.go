package syslog

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an open source, and a pipeline whose channel can be full.
type rig struct {
	sourcetest.Pipeline
	t      testing.TB
	source *source
	// room is closed while the channel has room. full is closed once a batch has had to wait.
	room, full chan struct{}
	noteFull   sync.Once
	cancel     context.CancelFunc
	done       chan error
}

func open(t testing.TB, change func(*settings)) *rig { return openWith(t, change, nil) }

func openWith(t testing.TB, change func(*settings), loan io.Closer) *rig {
	t.Helper()
	s := defaults()
	s.Listen = "127.0.0.1:0"
	change(s)
	r := &rig{t: t, room: make(chan struct{}), full: make(chan struct{})}
	env := r.Env()
	env.Loan = loan
	opened, err := s.Open(env)
	must(t, err)
	r.source = opened.(*source)
	t.Cleanup(func() { must(t, opened.Close()) })
	return r
}

func start(t testing.TB, change func(*settings)) *rig {
	t.Helper()
	r := open(t, change)
	close(r.room)
	return r.run(r)
}

func unchanged(*settings) {}

func (r *rig) run(out component.Emitter) *rig {
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.done = make(chan error, 1)
	go func() { r.done <- r.source.Run(ctx, out); close(r.done) }()
	r.t.Cleanup(r.stop)
	return r
}

func (r *rig) stop() {
	r.cancel()
	select {
	case err := <-r.done:
		must(r.t, err)
	case <-time.After(patience):
		r.t.Fatal("the source did not stop")
	}
}

func (r *rig) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	r.noteFull.Do(func() { close(r.full) })
	select {
	case <-r.room:
	case <-ctx.Done():
	}
	return r.Pipeline.Emit(ctx, b, commit)
}

func (r *rig) dial() net.Conn {
	r.t.Helper()
	addr := r.source.Addr()
	conn, err := net.Dial(addr.Network(), addr.String())
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) send(conn net.Conn, text string) net.Conn {
	r.t.Helper()
	_, err := io.WriteString(conn, text)
	must(r.t, err)
	return conn
}

func (r *rig) counter(name string) int { return int(r.source.env.Status.Counters()[name]) }

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("waited in vain for %s; counters: %v; log:\n%s", what, r.source.env.Status.Counters(), r.Log())
		}
	}
}

func (r *rig) awaitCounter(name string, least int) {
	r.t.Helper()
	r.await(name, func() bool { return r.counter(name) >= least })
}

func (r *rig) expectBodies(want ...string) []sourcetest.Event {
	r.t.Helper()
	r.await("the events", func() bool { return len(r.Events()) >= len(want) })
	events := r.Events()
	if got := sourcetest.Bodies(events); !slices.Equal(got, want) {
		r.t.Fatalf("got %d bodies %.500s\nwant %d: %.500s", len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
	return events
}

func (r *rig) expectLog(want string) {
	r.t.Helper()
	r.await("the log to say "+want, func() bool { return strings.Contains(r.Log(), want) })
}

func counted(message string) string { return fmt.Sprintf("%d %s", len(message), message) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
