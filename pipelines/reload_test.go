package pipelines_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines"
)

const (
	fileIn      = `source "file" "in" { channels = [channel.c] };`
	fileInV2    = `source "file" "in" { channels = [channel.c]; version = 2 };`
	portIn      = `source "port" "in" { channels = [channel.c]; listen = ":1" };`
	portInV2    = `source "port" "in" { channels = [channel.c]; listen = ":1"; version = 2 };`
	smallMemory = `channel "memory" "c" { max_size = "64KiB" };`
	bigMemory   = `channel "memory" "c" {};`
	smallWAL    = `channel "wal" "c" { max_size = "64KiB" };`
	sinkToA     = `sink "fake" "out" { channel = channel.c; to = "a" };`
	sinkToB     = `sink "fake" "out" { channel = channel.c; to = "b" };`
)

// jam fills the channel, and leaves its source waiting.
func (w *world) jam(text string) {
	w.setDown("a", true)
	w.start(text)
	w.write("in", 30)
}

func eachSmallChannel(t *testing.T, test func(w *world, channel string)) {
	for name, channel := range map[string]string{"memory": smallMemory, "wal": smallWAL} {
		t.Run(name, func(t *testing.T) { inWorld(t, func(w *world) { test(w, channel) }) })
	}
}

func TestOnlyAChangeOfValueRestartsABlock(t *testing.T) {
	t.Setenv("PLACE", "a")
	const base = `to = "a"; version = "1KiB"; key = "k-${upper(event.headers.app)}"`
	for sink, restarts := range map[string]bool{
		`key = "k-${ upper( event.headers.app ) }" /* why */; version = 1024; to = "a"; delay = "0s"; priority = 3`: false,
		`to = env("PLACE"); version = "1KiB"; key = "${local.prefix}${upper(event.headers.app)}"`:                   false,
		`to = file("place"); version = "1KiB"; key = "k-${upper(event.headers.app)}"`:                               false,
		`to = "a"; version = "1KB"; key = "k-${upper(event.headers.app)}"`:                                          true,
		`to = "a"; version = "1KiB"; key = "j-${upper(event.headers.app)}"`:                                         true,
		`to = "a"; version = "1KiB"; key = "k-${lower(event.headers.app)}"`:                                         true,
		`to = "a"; version = "1KiB"; key = "k-${upper(event.headers.host)}"`:                                        true,
		`to = "a"; version = "1KiB"`: true,
	} {
		inWorld(t, func(w *world) {
			pipeline := func(sink string) string {
				return `locals { prefix = "k-" };` + fileIn + bigMemory + `sink "fake" "out" { channel = channel.c;` + strings.ReplaceAll(sink, "{ upper( event.headers.app ) }", "{\tupper( event.headers.app )\t}") + ` }`
			}
			w.save("place", "a")
			w.start(pipeline(base))
			if refusal := w.reload(pipeline(sink)); refusal != "" || slices.Contains(w.story, "open out") != restarts {
				t.Errorf("%s: the story is %v, and the refusal %q", sink, w.story, refusal)
			}
		})
	}
}

func TestAChangeBehindTheSameTextRestartsABlock(t *testing.T) {
	const text = fileIn + bigMemory + `sink "fake" "out" { channel = channel.c; to = file("place"); key = "${local.key}${env("SUFFIX")}" }`
	t.Setenv("SUFFIX", "x")
	inWorld(t, func(w *world) {
		setKey := func(key string) { w.save("locals.hcl", "locals { key = "+key+" }") }
		w.save("place", "a")
		setKey(`"k"`)
		w.start(text)
		w.expectReload(text)
		w.expectLog("changes=none")
		w.save("place", "b")
		w.expectReload(text, "out")
		_ = os.Setenv("SUFFIX", "y")
		w.expectReload(text, "out")
		// The last two are one character to HCL, and two to an event.
		for _, key := range []string{`event.body == "a" ? 1 : 2`, `event.body != "a" ? 1 : 2`, `event.body != "a" ? 2 : 1`, "\"\u8c48\"", "\"\uf900\""} {
			setKey(key)
			w.expectReload(text, "out")
			w.expectReload(text)
		}
	})
}

func TestEveryPartOfAnInterceptorCounts(t *testing.T) {
	inWorld(t, func(w *world) {
		pipeline := func(set string) string {
			return `source "file" "in" { channels = [channel.c]; intercept "headers" { set = { ` + set + ` } } };` + bigMemory + sinkToA
		}
		w.start(pipeline(`a = substr(event.body, 0, 1)`))
		events, _ := w.Tap(w.t.Context(), nil, 100)
		for _, step := range [][2]string{
			{`b = substr(event.body, 0, 1)`, "i"},
			{`b = substr(event.body, 0, 2)`, "in"},
			{`b = lookup({in = "x"}, substr(event.body, 0, 2), "")`, "x"},
			{`b = lookup({on = "x"}, substr(event.body, 0, 2), "")`, ""},
			{`b = join("", [for s in ["y", "z"] : s])`, "yz"},
		} {
			w.expectReload(pipeline(step[0]))
			w.write("in", 1)
			if e := <-events; e.Headers["b"] != step[1] {
				t.Errorf("%s gives the headers %v", step[0], e.Headers)
			}
		}
	})
}

func TestAFailingSinkIsMendedWithItsChannelFull(t *testing.T) {
	eachSmallChannel(t, func(w *world, channel string) {
		w.start(portIn + channel + sinkToA)
		w.write("in", 5)
		w.setDown("a", true)
		w.write("in", 30)
		w.expectReload(portIn+channel+sinkToB, "out")
		w.expectEachOnceInOrder("in", "a", "b")
		sink := w.block("sink.out")
		if sink.State != live.Well || sink.LastError.Error != "a is down" || sink.Flow.Events != 35 || sink.Counters["delivered_events"] != 35 {
			t.Errorf("the sink is %+v", sink)
		}
	})
}

func TestASinkThatIsWellFinishesWhatItHolds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(fileIn + bigMemory + `sink "fake" "old" { channel = channel.c; to = "a"; delay = "3s" }`)
		w.write("in", 5)
		w.expectReload(fileIn+bigMemory+sinkToB, "out")
		w.expectEachOnceInOrder("in", "a", "b")
		w.expectLog("added=sink.out removed=sink.old")
	})
}

func TestASourceThatCannotReplayLosesNothingToAFullChannel(t *testing.T) {
	eachSmallChannel(t, func(w *world, channel string) {
		w.jam(portIn + channel + sinkToA)
		w.expectReload(portInV2+channel+sinkToA, "in")
		w.write("in", 30)
		if state := w.block("source.in").State; state != live.Waiting {
			t.Errorf("afterwards the source is %s", state)
		}
		w.setDown("a", false)
		w.expectEachOnceInOrder("in", "a")
	})
}

func TestAChangedSourceRepeatsOnlyWhatAFailingSinkLeftUncommitted(t *testing.T) {
	inWorld(t, func(w *world) {
		const slow = `sink "fake" "out" { channel = channel.c; to = "a"; delay = "500ms" }`
		w.start(fileIn + bigMemory + slow)
		w.write("in", 6)
		w.expectReload(fileInV2+bigMemory+slow, "in")
		w.expectEachOnceInOrder("in", "a")
		w.setDown("a", true)
		w.write("in", 6)
		w.expectReload(fileIn+bigMemory+slow, "in")
		w.expectLog("may also be read again")
		w.setDown("a", false)
		if got := w.arrivals("in", "a"); !slices.Equal(got, append(upTo(12), upTo(12)[6:]...)) {
			t.Errorf("these arrived: %v", got)
		}
	})
}

func TestASourceIsRewiredAwayFromAFullChannelWithoutARestart(t *testing.T) {
	eachSmallChannel(t, func(w *world, channel string) {
		rest := channel + sinkToA + `channel "memory" "d" {}; sink "fake" "other" { channel = channel.d; to = "b" };`
		w.jam(fileIn + rest)
		w.expectReload(`source "file" "in" { channels = [channel.d] };` + rest)
		if got := w.arrivals("in", "b"); !slices.Contains(got, 29) {
			t.Errorf("while the old channel is full, these arrived: %v", got)
		}
		w.setDown("a", false)
		w.expectEachOnceInOrder("in", "a", "b")
		w.expectReload(`source "file" "in" { channels = [channel.d]; intercept "filter" { keep = !startswith(event.body, "in-30") };` +
			`route { when = startswith(event.body, "in-31"); channels = [channel.c] } };` + rest)
		w.write("in", 3)
		if a, b := w.arrivals("in", "a"), w.arrivals("in", "b"); a[len(a)-1] != 31 || !slices.Equal(b[len(b)-2:], []int{29, 32}) || w.Files("in")[0].Acknowledged != 33 {
			t.Errorf("these arrived: %v and %v", a, b)
		}
	})
}

func TestAChannelIsResizedWithItsBacklog(t *testing.T) {
	eachSmallChannel(t, func(w *world, channel string) {
		w.jam(portIn + channel + sinkToA)
		w.expectReload(portIn + strings.Replace(channel, "64KiB", "64MiB", 1) + sinkToA)
		if c := w.block("channel.c"); c.Flow.Events != 30 || c.Fill.MaxBytes != 64<<20 {
			t.Errorf("the channel is %+v", c)
		}
		w.expectReload(portIn + channel + sinkToA)
		w.write("in", 5)
		if c := w.block("channel.c"); c.Flow.Events != 30 || c.State != live.Full {
			t.Errorf("the channel is %+v", c)
		}
		w.setDown("a", false)
		w.expectEachOnceInOrder("in", "a")
	})
}

func TestAChannelClosesOnlyWhenItsEventsAreSafe(t *testing.T) {
	eachSmallChannel(t, func(w *world, channel string) {
		renamed := strings.NewReplacer("channel.c", "channel.d", `"c"`, `"d"`).Replace(portIn + channel + sinkToB)
		slow := portIn + channel + `sink "fake" "out" { channel = channel.c; to = "a"; delay = "100ms" }`
		w.jam(slow)
		w.expectRefusal(renamed, "channel.c would have to close, and holds undelivered events")
		w.setDown("a", false)
		w.pass(20 * tick)
		w.expectReload(renamed, "out")
		w.expectEachOnceInOrder("in", "a", "b")
		if w.arrivals("in", "b") == nil {
			t.Error("the source was not held back while the old channel drained")
		}
	})
}

func TestAWALIsOpenedAgainWithItsBacklog(t *testing.T) {
	inWorld(t, func(w *world) {
		w.jam(portIn + smallWAL + sinkToA)
		w.expectRefusal(portIn+`channel "wal" "c" { dir = "elsewhere" };`+sinkToB, "holds undelivered events")
		w.expectReload(portIn+`channel "wal" "c" { min_free_space = 1 };`+sinkToB, "out")
		w.expectEachOnceInOrder("in", "b")
		w.expectReload(portIn+`channel "wal" "c" { dir = "elsewhere" };`+sinkToB, "out")
		w.write("in", 3)
		w.expectEachOnceInOrder("in", "b")
	})
}

func TestASinkJoinsAndLeavesATeamWithoutRestartingTheOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		backup := func(priority int) string {
			return fmt.Sprintf(`sink "fake" "backup" { channel = channel.c; to = "b"; priority = %d }`, priority)
		}
		w.jam(portIn + smallMemory + sinkToA)
		w.expectReload(portIn+smallMemory+sinkToA+backup(-1), "backup")
		w.expectNoneLost("in", "b")
		w.setDown("a", false)
		w.expectReload(portIn + smallMemory + sinkToA + backup(1))
		w.write("in", 5)
		w.expectNoneLost("in", "b")
		w.expectReload(portIn + smallMemory + sinkToA)
		w.write("in", 2)
		if got := w.arrivals("in", "a"); !slices.Equal(got, []int{35, 36}) {
			t.Errorf("these arrived: %v", got)
		}
	})
}

func TestWhatCannotBeAppliedLeavesTheOldPipelineInPlace(t *testing.T) {
	const (
		top  = `broker {}; monitor { listen = ":2" };`
		rest = smallMemory + sinkToB
	)
	for _, c := range []struct {
		text, reason string
		opens        []string
	}{
		{top + portIn + smallMemory + `sink "fake" "out" { channel = channel.c; too = "b" }`, `error: unknown attribute "too"`, nil},
		{"", "nothing to run", nil},
		{`data_dir = "other";` + top + portIn + rest, "data_dir has changed", nil},
		{`broker { version = 2 }; monitor { listen = ":2" };` + portIn + rest, "the broker block has changed (version), which takes a restart", nil},
		{portIn + rest, "removing the broker block", nil},
		{top + strings.Replace(portIn, ":1", ":taken", 1) + rest, "source.in: address already in use", nil},
		{top + portInV2 + rest + `source "port" "new" { channels = [channel.c]; listen = ":taken" }`, "source.new: address already", nil},
		{`broker {}; monitor { listen = ":taken" };` + portInV2 + rest, "monitor: address already in use", []string{"monitor"}},
		{`broker {};` + portInV2 + smallMemory + `sink "fake" "out" { channel = channel.c; listen = ":taken" }`, "sink.out: address already", []string{"monitor", "out"}},
		{top + `source "file" "in" { channels = [channel.c]; listen = ":taken" };` + rest, "source.in: address already", nil},
		{top + `source "port" "in" { channels = [channel.c]; listen = "other:1" };` + rest, "source.in: address already", []string{"out", "out", "in"}},
	} {
		inWorld(t, func(w *world) {
			w.bound[":taken"], w.bound["other:1"] = true, true
			w.jam(top + portIn + smallMemory + sinkToA)
			w.expectRefusal(c.text, c.reason, c.opens...)
			w.expectLog("the old pipeline stays in place")
			w.write("in", 3)
			w.setDown("a", false)
			w.expectEachOnceInOrder("in", "a")
			if s := w.Snapshot(); s.FailedReloads != 1 || s.Reloads != 0 || len(s.Blocks) != 5 || !w.bound[":1"] || !w.bound[":2"] {
				t.Errorf("the snapshot is %+v, and the ports %v", s, w.bound)
			}
			w.expectReload(`broker {}; monitor { listen = ":3" };`+portIn+rest, "monitor", "out")
		})
	}
}

func TestDataDirInTheFilesDoesNotCountBesideTheOption(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startWith(fileIn+bigMemory+sinkToA, pipelines.Options{DataDir: w.t.TempDir()})
		w.expectReload(`data_dir = "other";` + fileIn + bigMemory + sinkToA)
	})
}

func TestAFolderIsReadAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(fileIn + bigMemory + sinkToA)
		w.save("more.hcl", `source "file" "more" { channels = [channel.c] }`)
		w.expectReload(fileIn+bigMemory+sinkToA, "more")
		w.write("more", 3)
		w.expectEachOnceInOrder("more", "a")
		_ = os.Remove(filepath.Join(w.dir, "more.hcl"))
		if w.expectReload(fileIn + bigMemory + sinkToA); w.Files("more") != nil || w.cursors["more"] != 3 {
			t.Errorf("the cursors are %v", w.cursors)
		}
	})
}

func TestASourceStaysOpenWhileOnlyItsHandleLeadsToAFile(t *testing.T) {
	for _, state := range []string{"deleted", "moved"} {
		inWorld(t, func(w *world) {
			w.fileState = state
			w.jam(fileIn + smallWAL + sinkToA)
			w.expectRefusal(fileInV2+smallWAL+sinkToB, "the "+state+` file "in"`)
			w.expectReload(fileIn+smallWAL+sinkToB, "out")
			w.expectReload(fileInV2+smallWAL+sinkToB, "in")
			w.expectEachOnceInOrder("in", "b")
		})
	}
}

func TestWhatCouldBreakExactlyOnceIsRefused(t *testing.T) {
	const exact = smallWAL + exactSink
	inWorld(t, func(w *world) {
		w.jam(fileIn + exact)
		w.expectRefusal(fileIn+strings.Replace(exact, `"out"`, `"renamed"`, 1), "unfinished transaction", "out")
		w.expectReload(fileInV2+exact, "in")
		w.setDown("a", false)
		w.expectEachOnceInOrder("in", "a")
		w.expectReload(fileInV2+strings.Replace(exact, `"out"`, `"renamed"`, 1), "renamed")

		both := func(source string) string {
			return strings.Replace(source, "channel.c", "channel.c, channel.d", 1) + exact + `channel "memory" "d" {}; sink "fake" "side" { channel = channel.d; to = "b" }`
		}
		w.expectReload(both(fileInV2), "out", "side", "in")
		w.setDown("b", true)
		w.write("in", 3)
		w.expectRefusal(both(fileIn), "could then not keep to exactly once")
		w.expectEachOnceInOrder("in", "a")
		w.setDown("b", false)
	})
}

func TestDeadLettersTakeTheNewRouteAndSize(t *testing.T) {
	inWorld(t, func(w *world) {
		broken := `source "file" "in" { channels = [channel.c]; intercept "filter" { keep = tonumber(event.body) > 0 } };` + bigMemory + sinkToA
		w.start(`dead_letter { max_size = "64KiB" };` + broken)
		w.write("in", 10)
		w.expectStates(live.Failing, live.Well, live.Well, live.Full)
		w.expectReload(broken)
		w.pass(time.Minute)
		if store := w.block("dead_letter"); store.Flow.Events != 10 || *store.Fill != (live.Fill{Bytes: 10 * 12 << 10, MaxBytes: 256 << 20}) {
			t.Errorf("the store is %+v, with %+v", store, store.Fill)
		}
		w.expectReload(`source "file" "in" { channels = [channel.d] }; channel "memory" "d" {}; sink "fake" "out" { channel = channel.d; to = "b" }`, "out")
		letters, _ := deadletter.In(w.Snapshot().DataDir).Held()
		for _, letter := range letters {
			_ = letter.Queue()
		}
		if w.expectNoneLost("in", "b"); w.block("dead_letter").Fill.Bytes != 0 {
			t.Errorf("the store holds %+v", w.block("dead_letter").Fill)
		}
	})
}

func TestAStopDuringAReloadStillDrains(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(portIn + bigMemory + `sink "fake" "out" { channel = channel.c; to = "a"; delay = "1s" }`)
		w.write("in", 8)
		w.save("pipeline.hcl", portIn+smallWAL+sinkToB)
		w.reloads <- struct{}{}
		w.pass(time.Second)
		w.reloads <- struct{}{}
		w.finish()
		w.expectEachOnceInOrder("in", "a")
		if got := strings.Join(w.story, ", "); !strings.HasSuffix(got, "running, reloading, stopping, close in, unwatch") {
			t.Errorf("got %s", got)
		}
	})
}

func TestARequestDuringTheStartIsServedAfterItButNotWithOnce(t *testing.T) {
	for once, want := range map[bool]int64{false: 1, true: 0} {
		inWorld(t, func(w *world) {
			w.reloads <- struct{}{}
			w.startWith(fileIn+bigMemory+sinkToA, pipelines.Options{Once: once})
			if got := w.Snapshot().Reloads; got != want {
				t.Errorf("%d reloads", got)
			}
			if once {
				w.expectLog("not reloading")
				w.stop()
				<-w.ended
				w.ended = nil
			}
		})
	}
}

func TestTheRunEndsInGoodOrderIfTheOldPipelineCannotComeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		// A fake sink never gives its port back.
		w.start(portIn + bigMemory + `sink "fake" "out" { channel = channel.c; listen = ":2" }`)
		w.reload(portIn + bigMemory + `sink "fake" "out" { channel = channel.c; listen = ":2"; version = 2 }`)
		if err := <-w.ended; err == nil || !strings.Contains(err.Error(), "could not be brought back: sink.out") || w.bound[":1"] {
			t.Errorf("the run ended with %v", err)
		}
		w.ended = nil
	})
}

func TestRandomReloadsAndOutagesLoseNothing(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		// Each draw changes one or two choices, so that most blocks stay.
		choices := [][]string{
			{"1", "2"}, {"1", "2"}, {":1", ":2", ":1", ":2", ":taken"}, {"", `intercept "headers" { set = { a = "b" } }`},
			{"c", "d"}, {"memory", "wal"}, {"64KiB", "1MiB"}, {"out", "renamed"}, {"a", "b"}, {"0s", "30ms"},
			{"", `sink "fake" "backup" { channel = channel.%[5]s; to = "b"; priority = -1 }`, `sink "fake" "backup" { channel = channel.%[5]s; to = "a" }`},
		}
		chosen := make([]any, len(choices))
		draw := func(changes ...int) string {
			for _, i := range changes {
				chosen[i] = pick(choices[i]...)
			}
			return fmt.Sprintf(`source "file" "file" { channels = [channel.%[5]s]; version = %[1]s };`+
				`source "port" "port" { channels = [channel.%[5]s]; version = %[2]s; listen = %[3]q;%[4]s };`+
				`channel %[6]q %[5]q { max_size = %[7]q }; sink "fake" %[8]q { channel = channel.%[5]s; to = %[9]q; delay = %[10]q };`+
				chosen[10].(string), chosen...)
		}
		inWorld(t, func(w *world) {
			draw(upTo(len(choices))...)
			w.bound[":taken"], chosen[2] = true, ":1"
			w.start(draw())
			for range 40 {
				w.setDown(pick("a", "b"), random.IntN(3) == 0)
				w.with(func() { w.written["file"] += random.IntN(6); w.written["port"] += random.IntN(6) })
				w.pass(time.Duration(random.IntN(20)) * tick)
				if before := slices.Clone(chosen); w.reload(draw(random.IntN(len(choices)), random.IntN(len(choices)))) != "" {
					chosen = before
				}
			}
			w.setDown("a", false)
			w.setDown("b", false)
			w.expectNoneLost("file", "a", "b")
			w.expectNoneLost("port", "a", "b")
			if s := w.Snapshot(); t.Failed() || s.Reloads < 20 || s.FailedReloads == 0 {
				t.Errorf("seed %d: %d reloads were applied, and %d refused", seed, s.Reloads, s.FailedReloads)
			}
		})
	}
}
