package pipelines

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// heldChannel keeps the safe callbacks, for the test to call.
type heldChannel struct {
	component.Channel
	put func(safe func()) error
}

func (c heldChannel) Put(_ context.Context, _ *event.Batch, safe func()) error { return c.put(safe) }

func emitterTo(channels ...component.Channel) *emitter {
	w := new(wiring)
	for _, c := range channels {
		w.channels = append(w.channels, &channel{opened: opened[component.Channel]{component: c, meter: newMeter("", new(taps))}})
	}
	e := newEmitter(newMeter("", new(taps)), component.NewStatus(slog.Default()))
	e.wiring.Store(w)
	return e
}

func oneEvent(stream string) *event.Batch {
	b := event.New(stream)
	b.Append(nil, time.Now(), event.Range{})
	return b
}

func TestOnlyEachStreamsUnbrokenSafePrefixIsCommitted(t *testing.T) {
	type batch struct{ unsafeIn int }
	rapid.Check(t, func(t *rapid.T) {
		var current *batch
		var due []func()
		channel := heldChannel{put: func(safe func()) error {
			b := current
			b.unsafeIn++
			due = append(due, func() { b.unsafeIn--; safe() })
			return nil
		}}
		e := emitterTo(channel, channel)
		emitted, committed := map[string][]*batch{}, map[string][]*batch{}
		t.Repeat(map[string]func(*rapid.T){
			"emit": func(t *rapid.T) {
				stream, b := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "stream"), new(batch)
				events := rapid.SampledFrom([]func(string) *event.Batch{oneEvent, oneEvent, event.New}).Draw(t, "events")(stream)
				current, emitted[stream] = b, append(emitted[stream], b)
				if err := e.Emit(t.Context(), events, func() { committed[stream] = append(committed[stream], b) }); err != nil {
					t.Fatal(err)
				}
			},
			"safe": func(t *rapid.T) {
				if len(due) > 0 {
					i := rapid.IntRange(0, len(due)-1).Draw(t, "which")
					due[i]()
					due = slices.Delete(due, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				for stream, want := range emitted {
					if i := slices.IndexFunc(want, func(b *batch) bool { return b.unsafeIn > 0 }); i >= 0 {
						want = want[:i]
					}
					if !slices.Equal(committed[stream], want) {
						t.Fatalf("stream %s: %d committed, want %d", stream, len(committed[stream]), len(want))
					}
				}
			},
		})
	})
}

func TestBatchThatOneChannelNeverGotIsNotCommitted(t *testing.T) {
	eager := heldChannel{put: func(safe func()) error { safe(); return nil }}
	full := heldChannel{put: func(func()) error { return context.Canceled }}
	e := emitterTo(eager, full)
	if e.Emit(t.Context(), oneEvent("a"), func() { t.Error("committed") }) == nil {
		t.Error("Emit did not fail")
	}
	if err := e.Emit(t.Context(), event.New("a"), func() { t.Error("committed past the gap") }); err != nil {
		t.Error(err)
	}
}

func TestWithoutAStreamARefusedBatchDoesNotHoldUpLaterOnes(t *testing.T) {
	refusal := context.DeadlineExceeded
	var late func()
	slow := heldChannel{put: func(safe func()) error { late = safe; return nil }}
	e := emitterTo(slow, heldChannel{put: func(safe func()) error {
		if refusal == nil {
			safe()
		}
		return refusal
	}})
	if e.Emit(t.Context(), oneEvent(""), func() { t.Error("committed") }) == nil {
		t.Error("Emit did not fail")
	}
	late()
	committed := false
	refusal = nil
	err := e.Emit(t.Context(), oneEvent(""), func() { committed = true })
	if late(); err != nil || !committed {
		t.Errorf("got %v; committed is %v", err, committed)
	}
}
