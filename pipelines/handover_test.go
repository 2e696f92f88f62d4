package pipelines_test

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/live"
)

const exactSink = `sink "fake" "out" { channel = channel.c; to = "a"; exact = true };`

// After a crash, a source reads from its saved cursor by the new rules. What it had emitted by the old ones would
// then go to other channels as well.
func TestASourceOfAnExactSinkSavesItsCursorBeforeItsEventsGoElsewhere(t *testing.T) {
	const rest = smallWAL + exactSink + `channel "wal" "d" {}; sink "fake" "side" { channel = channel.d; to = "b" };`
	source := func(body string) string { return `source "file" "in" { ` + body + ` };` }
	const both = `channels = [channel.c, channel.d]`
	for _, next := range []string{
		source(`channels = [channel.c]`) + rest,
		source(both+`; route { when = event.body == "x"; channels = [channel.d] }`) + rest,
		source(both+`; intercept "filter" { keep = event.body != "x" }`) + rest,
		source(both) + strings.Replace(rest, `max_size = "64KiB"`, `dir = "elsewhere"`, 1), // with an empty ledger
		source(both) + strings.Replace(rest, `to = "b"`, `to = "b"; exact = true`, 1),
	} {
		inWorld(t, func(w *world) {
			w.start(source(both) + rest)
			w.write("in", 3)
			if refusal := w.reload(next); refusal != "" || w.cursors["in"] != 3 {
				t.Errorf("%s: the saved cursor is %d, and the refusal %q", next, w.cursors["in"], refusal)
			}
			w.write("in", 3)
			w.expectEachOnceInOrder("in", "a")
		})
	}
}

func TestAnUnfinishedTransactionIsRememberedWhenItsChannelIsOpenedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		const reopened = fileIn + `channel "wal" "c" { min_free_space = 1 };`
		w.jam(fileIn + smallWAL + exactSink)
		w.with(func() { w.unreachable = true })
		w.expectReload(reopened+exactSink, "out")
		w.expectRefusal(reopened+strings.Replace(exactSink, `"out"`, `"renamed"`, 1), "unfinished transaction", "out")
	})
}

func TestAChannelStaysOpenForABatchThatSetOutBeforeAnEarlierReload(t *testing.T) {
	inWorld(t, func(w *world) {
		source := func(channel string) string {
			return `source "port" "in" { channels = [channel.` + channel + `]; pairs = true; intercept "filter" { keep = tonumber(startswith(event.body, "in-") ? "1" : "x") > 0 } };`
		}
		const small, d = `dead_letter { max_size = "64KiB" };`, `channel "memory" "d" {}; sink "fake" "other" { channel = channel.d; to = "b" };`
		w.start(small + source("c") + bigMemory + sinkToA + d)
		w.write("in", 20)
		if state := w.block("dead_letter").State; state != live.Full {
			t.Fatalf("the store is %s", state)
		}
		w.expectReload(small + source("d") + bigMemory + sinkToA + d)
		w.reload(small + source("d") + d)
		w.reload(source("d") + bigMemory + sinkToA + d)
		w.pass(time.Minute)
		w.expectEachOnceInOrder("in", "a", "b")
	})
}
