package tail

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func (r *rig) exactlyOnce() *rig {
	r.ledger = new(sourcetest.Ledger)
	r.out.ExactlyOnce(&r.env, r.ledger)
	return r
}

func TestNothingIsReadThatTheCursorDoesNotTellOf(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	r.append("app.log", numbered(1, 2))
	r.start()
	for _, want := range []int{0, 2} {
		must(t, r.readNext())
		if read := r.streams[0].readTo; read != int64(len(numbered(1, want))) {
			t.Fatalf("read %d bytes, where %d lines are saved", read, want)
		}
		must(t, r.save())
		r.append("app.log", numbered(3+want/2, 3+want/2))
		r.look()
	}
	r.expect(numbered(1, 4))
}

// As after a power cut, which takes a file's last lines and leaves the channel's.
func TestOtherLinesInThePlaceOfEmittedOnesAreNotDropped(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	r.append("app.log", numbered(1, 200))
	r.start().catchUp()
	r.append("app.log", numbered(201, 210))
	r.catchUp()
	r.kill()
	r.overwrite("app.log", numbered(1, 200)+numbered(301, 320))
	r.start().after(time.Minute)
	if !strings.HasSuffix(strings.Join(r.bodies(), "\n")+"\n", numbered(301, 320)) {
		t.Errorf("got %s", outline(strings.Join(r.bodies(), "\n")))
	}
}

func TestAFileThatOnlyBeganLikeALostOneHasItsOwnLinesKept(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		r := newRig(t, "app*.log").exactlyOnce()
		r.append("app.log", numbered(1, 10))
		r.append("app.1.log", numbered(1, 2))
		r.start().catchUp()
		r.kill()
		r.remove("app.log")
		if r.start().catchUp(); restarts {
			r.restart()
		}
		r.append("app.1.log", numbered(21, 30))
		r.expect(numbered(1, 10), numbered(21, 30))
	}
}

func TestACopyThatLacksTheLastLinesRepeatsNoneAfterACrash(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	r.append("app.log", numbered(1, 8))
	r.start().copy("app.log", "app.log.1")
	r.append("app.log", numbered(9, 10))
	r.catchUp()
	r.kill()
	r.overwrite("app.log", numbered(11, 12))
	r.start().after(time.Minute)
	r.expect(numbered(1, 12))
}

func TestHalfALineAtTheEndOfAShortCopyIsSentWithItsRest(t *testing.T) {
	r := newRig(t, "app*.log").exactlyOnce()
	r.append("app.log", numbered(1, 10))
	r.append("app.1.log", numbered(1, 2)+"line")
	r.start().catchUp()
	r.kill()
	r.remove("app.log")
	r.start().catchUp()
	r.append("app.1.log", " 00021\n")
	r.expect(numbered(1, 10), numbered(21, 21))
}

// Where streams interleave, an event's range has only its last records, so it may equal that of a shorter event.
func TestAContainersEventIsNotTakenForOneThatOtherSettingsMade(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	r.settings.Format = containerFormat
	r.append("app.log", "2026-12-25T10:00:00Z stdout F first\n2026-12-25T10:00:00Z stderr F other\n2026-12-25T10:00:00Z stdout F \tat a\n")
	r.start().expect("first\n", "other\n", "\tat a\n")
	r.kill()
	routedHere := r.ledger.Events[2]
	r.exactlyOnce().ledger.Take(routedHere)
	r.settings.Multiline = &lines.Multiline{Preset: "java"}
	r.start().after(time.Minute)
	r.expect("\tat a\n", "first\n\tat a\n", "other\n")
}

func TestARotationEndsAnEventBeforeTheNextFileIsRead(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	r.settings.Multiline = &lines.Multiline{Preset: "java"}
	r.append("app.log", "first\n\tat a\n")
	r.start().catchUp()
	r.rename("app.log", "app.log.1")
	r.append("app.log", "second\nthird\n")
	r.expect("first\n\tat a\n", "second\n")
	r.kill()
	r.start().after(time.Minute)
	r.expect("first\n\tat a\n", "second\n", "third\n")
}

func TestCursorOfVersion2EndsEventsWhereTheLastRunDid(t *testing.T) {
	r := newRig(t, "app.log").exactlyOnce()
	must(t, os.CopyFS(r.env.StateDir, os.DirFS("testdata/v2")))
	// The cursor tells of /var/log/app/app.log, whose last line timed out halfway, and whose content has moved here.
	r.settings.Paths = append(r.settings.Paths, "/var/log/app/app.log")
	r.append("app.log", numbered(1, 400)+"half a line\n")
	r.start().expect("half\n", " a line\n")
}

// routed is a source whose events go to one of two channels by their content, and get there late.
type routed struct {
	*rig
	channels [2]sourcetest.Ledger
	queues   [2][]queuedBatch
	words    int
	unsent   string // of what the application has logged
}

type queuedBatch struct {
	events  []sourcetest.Event
	pending *int // channels
	tickets []*ticket
}

func (r *routed) word() string {
	r.words++
	return fmt.Sprintf("<%d>", r.words)
}

func (r *routed) log(t *rapid.T) {
	for range rapid.IntRange(1, 4).Draw(t, "lines") {
		text := rapid.SampledFrom([]string{"", "", "\tat "}).Draw(t, "start")
		for range rapid.SampledFrom([]int{1, 1, 2, 20}).Draw(t, "words") {
			text += r.word()
		}
		if r.settings.Format == containerFormat {
			text = fmt.Sprintf("2026-12-25T10:00:%02dZ %s %s %s", min(r.words/8, 59),
				rapid.SampledFrom([]string{"stdout", "stderr"}).Draw(t, "stream"), rapid.SampledFrom([]string{"F", "F", "P"}).Draw(t, "tag"), text)
		}
		r.unsent += text + "\n"
	}
	cut := len(r.unsent)
	if r.settings.Format != containerFormat {
		cut -= rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(t, "bytes held back")
	}
	r.append("app.log", r.unsent[:cut])
	r.unsent = r.unsent[cut:]
}

func (r *routed) work() {
	r.look()
	must(r.t, r.releaseHeld())
	for len(r.ready) > 0 {
		must(r.t, r.readNext())
	}
	for _, o := range r.outbox {
		var parts [2][]sourcetest.Event
		for _, e := range sourcetest.Events(o.batch) {
			parts[len(e.Body)%2] = append(parts[len(e.Body)%2], e)
		}
		pending := len(parts)
		for i := range parts {
			r.queues[i] = append(r.queues[i], queuedBatch{parts[i], &pending, o.tickets})
		}
	}
	r.outbox = nil
}

func (r *routed) sync(channel int) {
	for _, b := range r.queues[channel] {
		r.channels[channel].Take(b.events...)
		if *b.pending--; *b.pending == 0 {
			r.commits = append(r.commits, b.tickets...)
		}
	}
	r.queues[channel] = nil
	r.takeCommits()
	both := sourcetest.Ledger{}
	both.Take(slices.Concat(r.channels[0].Events, r.channels[1].Events)...)
	if pair := both.Overlap(); pair != nil {
		r.t.Fatalf("ranges overlap: %+v", pair)
	}
}

// round takes new lines some of the way, perhaps past a timeout.
func (r *routed) round(t *rapid.T) {
	r.log(t)
	for range rapid.IntRange(0, 3).Draw(t, "saves") {
		r.clock = r.clock.Add(rapid.SampledFrom([]time.Duration{time.Minute, 3 * time.Second, 0}).Draw(t, "pause"))
		r.work()
		must(t, r.save())
		r.work()
	}
	for channel := range r.channels {
		if rapid.Bool().Draw(t, "fsynced") {
			r.sync(channel)
		}
	}
	if rapid.Bool().Draw(t, "killed") {
		r.kill()
		r.queues = [2][]queuedBatch{}
		r.start()
	}
}

func TestRoutedChannelsThatACrashLeftAtDifferentPlacesGetEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &routed{rig: newRig(t, "app.log")}
		r.env.ExactlyOnce, r.env.Saved = true, func(resumption component.Resumption) {
			r.channels[0].Forget(resumption)
			r.channels[1].Forget(resumption)
		}
		r.settings.Format, r.settings.MaxEventSize = rapid.SampledFrom([]string{"text", containerFormat}).Draw(t, "format"), 64
		if rapid.Bool().Draw(t, "multiline") {
			r.settings.Multiline = &lines.Multiline{Preset: "java"}
		}
		r.start()
		for range rapid.IntRange(1, 8).Draw(t, "rounds") {
			r.round(t)
		}
		r.append("app.log", r.unsent)
		for done := false; !done; done = len(r.streams) == 0 || r.streams[0].isDone() {
			r.clock = r.clock.Add(time.Minute)
			r.work()
			r.sync(0)
			r.sync(1)
			must(t, r.save())
		}
		r.expectEachWordOnce()
	})
}

// expectEachWordOnce joins each container stream's events again, since a word may have been cut in two.
func (r *routed) expectEachWordOnce() {
	events := slices.Concat(r.channels[0].Events, r.channels[1].Events)
	slices.SortFunc(events, func(a, b sourcetest.Event) int { return int(a.Range.End - b.Range.End) })
	texts := map[string]string{}
	for _, e := range events {
		texts[e.Headers["stream"]] += e.Body
	}
	all := texts[""] + texts["stdout"] + texts["stderr"]
	for n := 1; n <= r.words; n++ {
		if count := strings.Count(all, fmt.Sprintf("<%d>", n)); count != 1 || strings.Count(all, "<") != r.words {
			r.t.Fatalf("word %d came %d times in %q", n, count, all)
		}
	}
	if known := r.channels[0].Known() + r.channels[1].Known(); known > 0 {
		r.t.Fatalf("the channels still have to know %d events", known)
	}
}
