package lines

import (
	"runtime"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// trace is a log line and a Java stack trace, 40 lines in all.
var trace = "2026-12-25 ERROR failed\njava.io.IOException: closed" + strings.Repeat("\n\tat a.B.c(B.java:1)", 38)

func wantHolds(t *testing.T, reader *Reader, event, partialLine bool) {
	t.Helper()
	if e, p := reader.Holds(); e != event || p != partialLine {
		t.Fatalf("Holds gives %v, %v; want %v, %v", e, p, event, partialLine)
	}
}

func TestAHeldTraceLeavesWholeOnRelease(t *testing.T) {
	r := setup{rule: "java"}.rig(t)
	reader := r.reader(Position{})
	r.feed(reader, "before\n"+trace+"\nhalf")
	r.want("before")
	wantHolds(t, reader, true, true)
	r.must(reader.Release(t.Context()))
	r.want("before", trace)
	wantHolds(t, reader, false, true)
	if end := r.lastEnd().Offset; end != int64(len("before\n"+trace+"\n")) || reader.Offset() != end+4 {
		t.Errorf("emitted up to %d, and read up to %d", end, reader.Offset())
	}
	r.feed(reader, " a line\n")
	r.must(reader.End(t.Context()))
	r.want("before", trace, "half a line")
}

func TestAHeldTraceIsReadAgainAfterARestart(t *testing.T) {
	s, input := setup{rule: "java"}, "before\n"+trace+"\n"
	r := s.rig(t)
	r.feed(r.reader(Position{}), input)
	if at := r.lastEnd(); at.Offset != 7 || at.Join != "" {
		t.Fatalf("the position is %+v, not the trace's first byte", at)
	}
	s.rig(t).read(r.lastEnd(), input[7:]).want(trace)
}

func TestAStallInsideATraceDoesNotCutIt(t *testing.T) {
	r := setup{rule: "java"}.rig(t)
	r.format.holdTimeout = 1 // every pause is longer
	r.read(Position{}, cut("before\n"+trace, []byte{30})...).want("before", trace)
}

func TestTheRestOfALineThatWasEndedEarlyIsANewEvent(t *testing.T) {
	for _, s := range []setup{{}, {rule: "java"}} {
		r := s.rig(t)
		reader := r.reader(Position{})
		for _, part := range []string{"a", " b", "\r\n\n", "c"} {
			r.feed(reader, part)
			r.must(reader.End(t.Context()))
		}
		r.want("a", " b", "", "c")
		s.rig(t).read(r.lastEnd(), "\nd\n").want("d")
	}
}

func TestAGBKTraceIsOneEvent(t *testing.T) {
	setup{rule: `^\d{4}-`, charset: "GBK"}.rig(t).
		read(Position{}, "2026- \xCF\xB5\xCD\xB3\r\n\tat \xD6", "\xD0\r\n2027-").want("2026- 系统\n\tat 中", "2027-")
}

func TestALongEventIsSplitIntoPiecesThatAddUpToIt(t *testing.T) {
	long := trace + "\n\t" + strings.Repeat("中", 70)
	r := setup{rule: "java", limit: 64}.rig(t).read(Position{}, long+"\n"+strings.Repeat("x", 64))
	var marks string
	for _, e := range r.Events() {
		marks += (e.Headers["split"] + "-")[:1]
	}
	if got := r.bodies(); strings.Join(got[:len(got)-1], "") != long || marks != "f"+strings.Repeat("m", len(got)-3)+"l-" {
		t.Errorf("got %q, marked %s", got, marks)
	}
	if got := r.counter("split_lines"); got != 1 {
		t.Errorf("%d were counted as split", got)
	}
}

func TestAnEventWithABadLineIsOneDeadLetterThatReplaysWhole(t *testing.T) {
	r := setup{rule: "java", charset: "UTF-8", onError: DeadLetter}.rig(t).read(Position{}, "a\nb\r\n\tat \xD6\xD0\n\tat c\nd\n")
	r.want("a", "d")
	if got := sourcetest.Bodies(r.letters()); len(got) != 1 || got[0] != "b\n\tat \xD6\xD0\n\tat c" || !strings.HasSuffix(r.reasons[0], " at offset 9") {
		t.Fatalf("the dead letters are %q, for the reasons %q", got, r.reasons)
	}
	good, err := setup{charset: "GBK"}.rig(t).format.Revise(t.Context(), r.Letters()[0])
	if err != nil || good.Len() != 1 || string(good.Body(0)) != "b\n\tat 中\n\tat c" {
		t.Errorf("replay gave %+v, %v", sourcetest.Events(good), err)
	}
}

func TestWithoutSumsReadingGoesOnFromAnyOffset(t *testing.T) {
	r := setup{rule: "java"}.rig(t)
	in := r.input("stream", "app.log", Position{Offset: 100})
	in.NoSum = true
	r.feed(r.format.NewReader(in), "a\nb\n")
	if r.want("a"); r.lastEnd() != (Position{Offset: 102}) {
		t.Errorf("the position is %+v", r.lastEnd())
	}
}

func TestAQuietReaderHoldsLittleMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := setup{rule: "java", container: true, charset: "GBK", onError: DeadLetter}.rig(t)
	input := cri("stdout", "F", strings.Repeat("\xD6\xD0", 8000)) + docker("stdout", strings.Repeat("a", 16000)+"\n") + cri("stdout", "F", "b")
	readers, before := make([]*Reader, 200), heap()
	for i := range readers {
		readers[i] = r.format.NewReader(Input{Emit: dropBatch})
		r.feed(readers[i], input)
	}
	if each := (heap() - before) / int64(len(readers)); each > 4<<10 {
		t.Errorf("a reader holds %d bytes", each)
	}
	runtime.KeepAlive(readers)
}

func TestAStartFromAHeredocMatchesLines(t *testing.T) {
	setup{rule: "^\\S\n"}.rig(t).read(Position{}, "a\n b\nc\n").want("a\n b", "c")
}

func TestWrongMultilineSettingsAreReported(t *testing.T) {
	for m, want := range map[Multiline]string{
		{}:                         "error multiline.preset: multiline needs start",
		{Start: "a", Preset: "go"}: "error multiline.start: multiline takes start or preset, not both",
		{Start: "("}:               "error multiline.start: error parsing regexp: missing closing )",
	} {
		var c sourcetest.Checker
		s := FileSettings{Settings: Defaults(), Multiline: &m}
		if s.Check(&c); !strings.HasPrefix(c.String(), want) {
			t.Errorf("%+v: got %q", m, c.String())
		}
	}
}
