package pipelines_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines"
)

func (w *world) expectStates(want ...live.State) {
	w.t.Helper()
	var got []live.State
	for _, b := range w.Snapshot().Blocks {
		got = append(got, b.State)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the states are %v, want %v", got, want)
	}
}

func TestWatchersComeFirstAndGoLast(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(`broker {}; monitor {};` + fileIn + smallMemory + sinkToA)
		if _, err := w.DialBroker(t.Context(), "x"); err.Error() != "dialled x" || w.Snapshot().Broker != "bundled:9092" {
			t.Errorf("dialling gave %v", err)
		}
		w.finish()
		want := "watch, open monitor, monitor watches, open broker, open in, open out, running, stopping, close in, close broker, close monitor, unwatch"
		if got := strings.Join(w.story, ", "); got != want {
			t.Errorf("got %s", got)
		}
		if _, err := w.DialBroker(t.Context(), "x"); !strings.Contains(err.Error(), "no bundled broker") || w.Snapshot().Broker != "" {
			t.Errorf("after the run, dialling gave %v", err)
		}
	})
}

func TestAMonitorAloneIsNothingToRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.save("pipeline.hcl", "monitor {}")
		if p, report := pipelines.Load([]string{w.dir}, w.components()); p != nil || !strings.Contains(report, "nothing to run") {
			t.Errorf("the report is %q", report)
		}
	})
}

func TestASnapshotFollowsAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(fileIn + `channel "wal" "c" { max_size = "1MiB" };` + sinkToA)
		for range 15 {
			w.write("in", 4)
		}
		for _, id := range []string{"source.in", "channel.c", "sink.out"} {
			if f := w.block(id).Flow; f.Events != 60 || f.Bytes != 60*lineBytes || math.Abs(f.EventsPerSecond-4) > 0.5 || f.BytesPerSecond != f.EventsPerSecond*lineBytes {
				t.Errorf("%s has the flow %+v", id, f)
			}
		}
		if fill := w.block("channel.c").Fill; *fill != (live.Fill{MaxBytes: 1 << 20}) || w.Files("in")[0].Acknowledged != 60 || w.Files("other") != nil {
			t.Errorf("the fill is %+v, and the files %v", fill, w.Files("in"))
		}
		w.expectStates(live.Well, live.Well, live.Well, live.Well)

		w.setDown("a", true)
		began := time.Now()
		for range 12 {
			w.write("in", 4)
		}
		// 128 lines would fill it, and 48 are there.
		if left := w.block("channel.c").Fill.SecondsUntilFull; left == nil || math.Abs(*left-20) > 3 {
			t.Errorf("the fill is %+v", w.block("channel.c").Fill)
		}
		w.write("in", 100)
		w.expectStates(live.Waiting, live.Full, live.Failing, live.Well)
		trouble := w.block("sink.out").Troubles[0]
		if !w.block("sink.out").Halted || trouble.Activity != "sending" || trouble.Error != "a is down" || trouble.Since.Sub(began) > time.Second || time.Since(trouble.Last) > time.Second {
			t.Errorf("the trouble is %+v", trouble)
		}

		w.setDown("a", false)
		w.pass(20 * time.Second)
		w.expectStates(live.Well, live.Well, live.Well, live.Well)
		if sink := w.block("sink.out"); sink.Halted || sink.Troubles != nil || sink.LastError.Error != "a is down" || sink.Flow.EventsPerSecond != 0 || sink.Flow.Events != 208 {
			t.Errorf("the sink is %+v", sink)
		}
	})
}

func TestABackupIsOnStandbyUntilItIsNeeded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(fileIn + bigMemory + sinkToA + `sink "fake" "backup" { channel = channel.c; to = "b"; priority = -1 }`)
		w.expectStates(live.Well, live.Well, live.Well, live.Standby, live.Well)
		w.setDown("a", true)
		w.write("in", 1)
		w.pass(10 * time.Second)
		w.expectStates(live.Well, live.Well, live.Failing, live.Well, live.Well)
	})
}

func TestASinkOnTrialIsHaltedUntilItHasDelivered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setDown("a", true)
		w.setDown("b", true)
		w.start(fileIn + bigMemory + `sink "fake" "out" { channel = channel.c; to = "a"; delay = "40s" };` +
			`sink "fake" "backup" { channel = channel.c; to = "b"; priority = -1 }`)
		w.write("in", 2)
		w.pass(20 * time.Second)
		w.setDown("a", false)
		for _, halted := range []bool{true, false} {
			if w.pass(30 * time.Second); w.block("sink.out").Halted != halted {
				t.Errorf("the sink is %+v", w.block("sink.out"))
			}
		}
		w.pass(time.Minute) // for the second batch
	})
}

func TestSinksThatAllFailAreHaltedAlsoBetweenTheirTrials(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setDown("a", true)
		w.setDown("b", true)
		w.start(fileIn + bigMemory + sinkToA + `sink "fake" "backup" { channel = channel.c; to = "b" }`)
		w.write("in", 1)
		w.pass(15 * time.Second)
		w.with(func() { w.silence = 5 * time.Second })
		for range 200 {
			if w.pass(300 * time.Millisecond); !w.block("sink.out").Halted || !w.block("sink.backup").Halted {
				t.Fatalf("the sinks are %+v and %+v", w.block("sink.out"), w.block("sink.backup"))
			}
		}
		w.setDown("b", false)
		if w.expectNoneLost("in", "b"); !w.block("sink.out").Halted || w.block("sink.backup").Halted {
			t.Errorf("the sinks are %+v and %+v", w.block("sink.out"), w.block("sink.backup"))
		}
	})
}

// Or a load balancer would keep away the very events that could prove them well.
func TestSinksOnTrialAreNotAllHaltedWhileNothingWaitsForThem(t *testing.T) {
	inWorld(t, func(w *world) {
		w.unreachable = true
		w.start(fileIn + bigMemory + sinkToA + `sink "fake" "backup" { channel = channel.c; to = "b" }`)
		w.pass(20 * time.Second)
		w.with(func() { w.unreachable = false })
		w.pass(time.Minute)
		w.expectStates(live.Well, live.Well, live.Well, live.Well, live.Well)
	})
}

func TestATapGivesASampleAndCountsTheRest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(`source "file" "in" { channels = [channel.c]; intercept "headers" { set = { host = "web" } } };` + bigMemory + sinkToA)
		ctx, cancel := context.WithCancel(context.Background())
		sources, _ := w.Tap(ctx, nil, 3)
		sink, _ := w.Tap(ctx, []string{"sink.out"}, 100)
		w.write("in", 20)
		w.write("in", 1)
		cancel()
		var got []string
		for e := range sources {
			got = append(got, strings.TrimSpace(string(e.Body))+strings.Repeat(".", int(e.Skipped)))
			if e.Block != "source.in" || e.Headers["host"] != "web" {
				t.Errorf("an event of %s has the headers %v", e.Block, e.Headers)
			}
		}
		if want := []string{"in-0", "in-1", "in-2", "in-20" + strings.Repeat(".", 17)}; !slices.Equal(got, want) || len(sink) != 21 {
			t.Errorf("got %v, and %d events of the sink", got, len(sink))
		}
	})
}

func TestATapThatNobodyReadsIsBoundedAndHoldsNothingUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(fileIn + bigMemory + sinkToA)
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		unread, _ := w.Tap(ctx, []string{"channel.c"}, 10_000)
		w.write("in", 1000)
		if w.expectEachOnceInOrder("in", "a"); len(unread) != 4<<20/lineBytes {
			t.Errorf("the tap holds %d events", len(unread))
		}
		for range 15 {
			_, _ = w.Tap(ctx, nil, 1)
		}
		for want, blocks := range map[string][]string{"16 taps are open": nil, "use one of: source.in, channel.c, sink.out, dead_letter": {"out"}} {
			if _, err := w.Tap(ctx, blocks, 1); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
