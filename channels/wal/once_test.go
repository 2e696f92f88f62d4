package wal_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// exact is an open channel whose sink asks for exactly once.
type exact struct {
	*site
	component.Channel
	component.Ledger
}

func newExact(t *testing.T, body string) *exact {
	e := &exact{site: newSite(t, body)}
	e.env.ExactlyOnce = true
	e.start()
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func (e *exact) start() {
	e.t.Helper()
	c, err := e.open()
	must(e.t, err)
	e.Channel, e.Ledger = c, c.(component.Ledger)
}

func (e *exact) restart(meanwhile func()) {
	e.t.Helper()
	must(e.t, e.Close())
	meanwhile()
	e.start()
}

// crash goes on with the files as they are now. The sweeper may be at work, so a file that it deletes means another try.
func (e *exact) crash() {
	e.t.Helper()
	image := e.t.TempDir()
	for os.CopyFS(image, os.DirFS(e.env.StateDir)) != nil {
		image = e.t.TempDir()
	}
	e.restart(func() { e.env.StateDir = image })
}

// events returns a batch in which event n lies from n to n+1.
func events(stream, padding string, numbers ...int) *event.Batch {
	b := event.New(stream)
	for _, n := range numbers {
		b.Append(fmt.Append(nil, stream, n, padding), time.Now(), event.Range{Begin: int64(n), End: int64(n) + 1})
	}
	return b
}

func (e *exact) putSafely(b *event.Batch) {
	e.t.Helper()
	safe := make(chan struct{})
	must(e.t, e.Put(componenttest.Context(e.t), b, func() { close(safe) }))
	<-safe
}

func (e *exact) emit(stream string, numbers ...int) { e.putSafely(events(stream, "", numbers...)) }

func (e *exact) take() component.Delivery {
	e.t.Helper()
	d, err := e.Take(componenttest.Context(e.t))
	must(e.t, err)
	return d
}

// holds takes and acknowledges all that the channel has.
func (e *exact) holds(want string) {
	e.t.Helper()
	e.emit("", 0)
	var got []string
	for !slices.Contains(got, "0") {
		d := e.take()
		for i := range d.Batch().Len() {
			got = append(got, string(bytes.TrimSpace(d.Batch().Body(i))))
		}
		d.Ack()
	}
	must(e.t, e.Drain(componenttest.Context(e.t)))
	if got := strings.Join(got[:len(got)-1], " "); got != want {
		e.t.Errorf("the channel held %q, want %q", got, want)
	}
}

func TestOnlyEventsThatTheChannelHasHadAreDropped(t *testing.T) {
	for name, between := range map[string]func(*exact){
		"in one run": func(*exact) {}, "after a crash": (*exact).crash, "after a stop": func(e *exact) { e.restart(func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			e := newExact(t, "")
			e.emit("a", 0, 1, 5, 3)
			between(e)
			e.emit("a", 0, 1)
			e.emit("a", 1, 2, 3, 4, 5, 6)
			e.emit("b", 0)
			e.holds("a0 a1 a5 a3 a2 a4 a6 b0")
			if dropped := e.env.Status.Counters()["dropped_repeat_events"]; dropped != 5 {
				t.Errorf("counted %d repeats, want 5", dropped)
			}
		})
	}
}

func TestAnEventThatTheChannelHasOnlyInPartOrCannotPlaceIsKept(t *testing.T) {
	e := newExact(t, "")
	e.emit("a", 0, 1)
	b := event.New("a")
	b.Append([]byte("longer"), time.Now(), event.Range{Begin: 1, End: 3})
	b.Append([]byte("nowhere"), time.Now(), event.Range{Begin: 1, End: 1})
	e.putSafely(b)
	e.emit("", 7)
	e.emit("", 7)
	e.holds("a0 a1 longer nowhere 7 7")
}

func TestNothingIsDroppedUnlessTheSinkAsksForExactlyOnce(t *testing.T) {
	s := newSite(t, "")
	s.put("same", "same")
	s.expect("same", "same")
}

func TestARepeatIsSafeOnlyAfterItsOriginal(t *testing.T) {
	e := newExact(t, "")
	var want []string
	for n := range 50 {
		var original atomic.Bool
		must(t, e.Put(t.Context(), events("a", "", n), func() { original.Store(true) }))
		if e.emit("a", n); !original.Load() {
			t.Fatalf("the repeat of %d was safe first", n)
		}
		want = append(want, fmt.Sprint("a", n))
	}
	e.holds(strings.Join(want, " "))
}

func TestTheLedgerOutlivesTheEntries(t *testing.T) {
	e := newExact(t, `max_size = "64KiB"`)
	padding := strings.Repeat(" ", 9<<10)
	for n := range 30 {
		e.putSafely(events("a", padding, n))
		e.holds(fmt.Sprint("a", n))
	}
	if _, err := os.Stat(e.path("00000000000000000001")); err == nil {
		t.Fatal("no file was deleted")
	}
	e.crash()
	e.emit("a", 0, 15, 29, 30)
	if dropped := e.env.Status.Counters()["dropped_repeat_events"]; dropped != 3 {
		t.Errorf("dropped %d repeats, want 3", dropped)
	}
}

func TestWhatNoSourceWillEmitAgainIsForgotten(t *testing.T) {
	e := newExact(t, "")
	e.emit("a", 0, 1, 2)
	e.emit("b", 0)
	e.holds("a0 a1 a2 b0")
	e.Forget(func(stream string) (int64, bool) { return 2, stream == "a" })
	e.restart(func() {})
	e.emit("a", 0, 1, 2)
	e.emit("b", 0)
	e.holds("a0 a1 b0")
}

func TestALedgerThatCannotBeTrustedDropsNothing(t *testing.T) {
	for name, spoil := range map[string]func(*exact){
		"damaged": func(e *exact) { must(e.t, os.WriteFile(e.path("once/ledger"), []byte("\x01garbage"), 0o600)) },
		"missing": func(e *exact) { must(e.t, os.Remove(e.path("once/ledger"))) },
		"not kept up": func(e *exact) {
			e.env.ExactlyOnce = false
			e.with(func(component.Channel) {})
			e.env.ExactlyOnce = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newExact(t, "")
			e.emit("a", 0)
			id := e.ID()
			e.restart(func() { spoil(e) })
			e.emit("a", 0)
			if e.holds("a0 a0"); e.ID() != id {
				t.Errorf("the id went from %q to %q", id, e.ID())
			}
		})
	}
}

func TestANewLogHasANewIDAndAnEmptyLedger(t *testing.T) {
	e := newExact(t, "")
	e.emit("a", 0)
	id := e.ID()
	e.restart(func() {
		files, _ := filepath.Glob(e.path("[0f]*"))
		for _, file := range files {
			must(t, os.Remove(file))
		}
	})
	e.emit("a", 0)
	if e.holds("a0"); e.ID() == id || e.ID() == "" {
		t.Errorf("the id went from %q to %q", id, e.ID())
	}
}

func TestASinkGoesOnAfterWhatItsDestinationHasCommitted(t *testing.T) {
	e := newExact(t, "")
	var positions []component.Position
	var held []component.Delivery
	for n := range 4 {
		e.emit("a", n)
		held = append(held, e.take())
		positions = append(positions, e.PositionOf(held[n]))
	}
	for _, d := range held {
		d.Return()
	}
	must(t, e.SkipTo(positions[0]))
	if d := e.take(); e.PositionOf(d) != positions[1] {
		t.Errorf("went on at %v, want %v", e.PositionOf(d), positions[1])
	}
	e.crash()
	for _, foreign := range []component.Position{{Index: 3, CRC: positions[2].CRC + 1}, {Index: 5}} {
		if err := e.SkipTo(foreign); err == nil || !strings.Contains(err.Error(), "copy") {
			t.Errorf("skipping to %v gave %v", foreign, err)
		}
	}
	must(t, e.SkipTo(positions[2]))
	must(t, e.SkipTo(positions[0]))
	must(t, e.SkipTo(component.Position{}))
	e.holds("a3")
}

func TestUnloadedEntriesAreAcknowledgedOrReadAgain(t *testing.T) {
	e := newExact(t, "")
	var held []component.Delivery
	for n := range 5 {
		e.emit("a", n)
		held = append(held, e.take())
	}
	committed := e.PositionOf(held[1])
	for _, n := range []int{0, 1, 3} {
		e.Unload(held[n])
	}
	held[0].Ack()
	for _, d := range held[1:] {
		d.Return()
	}
	must(t, e.SkipTo(committed))
	e.holds("a2 a3 a4")
}

func TestALedgerOfVersion1IsRead(t *testing.T) {
	e := newExact(t, "")
	e.restart(func() {
		e.env.StateDir = t.TempDir()
		must(t, os.CopyFS(e.env.StateDir, os.DirFS("testdata/ledger-v1")))
	})
	e.emit("a", 0, 1, 2, 3, 4)
	e.emit("b", 7, 8)
	e.holds("a0 a1 a3 b7 a2 a4 b8")
}
