package lines

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

const defaultMax = 512 << 10

func TestLinesOfEveryShape(t *testing.T) {
	for name, c := range map[string]struct {
		charset, input string
		want           []string
	}{
		"empty":                  {"", "", nil},
		"LF, CRLF and blanks":    {"", "a\r\n\n\r\nb\n", []string{"a", "", "", "b"}},
		"no final newline":       {"", "a\nb", []string{"a", "b"}},
		"a lone CR stays":        {"", "a\rb\r\r\nc\r", []string{"a\rb\r", "c\r"}},
		"only a mark":            {"GBK", "\xEF\xBB\xBF", nil},
		"half a mark":            {"", "\xEF\xBB", []string{"\xEF\xBB"}},
		"UTF-8 mark beats GBK":   {"GBK", "\xEF\xBB\xBF中\n", []string{"中"}},
		"a later mark stays":     {"UTF-8", "a\n\uFEFFb\n", []string{"a", "\uFEFFb"}},
		"UTF-16LE mark":          {"", "\xFF\xFE\x0A\x4E\x0D\x4E\r\x00\n\x00b\x00", []string{"上不", "b"}},
		"UTF-16BE mark":          {"UTF-16LE", "\xFE\xFF\x4E\x0A\x00\n", []string{"上"}},
		"LF across code units":   {"UTF-16LE", "\x05\x0A\x00\x4E\n\x00", []string{"ਅ一"}},
		"UTF-32LE mark":          {"", "\xFF\xFE\x00\x00a\x00\x00\x00\n\x00\x00\x00", []string{"a"}},
		"GB18030 mark":           {"", "\x84\x31\x95\x33\xD6\xD0\n", []string{"中"}},
		"GBK that is also UTF-8": {"GBK", "\xCF\xB5\xCD\xB3\n", []string{"系统"}},
		"nothing is guessed":     {"", "\xCF\xB5\xCD\xB3\n\xD6\xD0\n", []string{"\xCF\xB5\xCD\xB3", "\xD6\xD0"}},
		"half a character":       {"GBK", "\xD6\n\xD6\xD0\n", []string{"\uFFFD", "中"}},
	} {
		if got := newRig(t, c.charset, Replace, defaultMax).read(Position{}, c.input).bodies(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRangesCountSourceBytes(t *testing.T) {
	events := newRig(t, "", Replace, defaultMax).read(Position{}, "\xFF\xFEa\x00\r\x00\n\x00\x2D\x4E").Events()
	if events[0].Range != (event.Range{Begin: 2, End: 8}) || events[1].Range != (event.Range{Begin: 8, End: 10}) {
		t.Errorf("got %+v", events)
	}
}

func TestHalfALineWaitsForItsOtherHalf(t *testing.T) {
	r := newRig(t, "GBK", Replace, defaultMax)
	reader := r.reader(Position{})
	r.feed(reader, "one\nhalf \xD6")
	if got := r.bodies(); !slices.Equal(got, []string{"one"}) || r.ends[0].Offset != 4 {
		t.Fatalf("got %q up to %+v", got, r.ends)
	}
	r.feed(reader, "\xD0\n")
	if got := r.bodies(); !slices.Equal(got, []string{"one", "half 中"}) {
		t.Errorf("got %q", got)
	}
}

func TestCharactersSurviveTheBufferEdgeAndTheLengthLimit(t *testing.T) {
	const gbk, text = "\xD6\xD0\x94\x39\xFC\x36\x81\x5C\x81\x7C", "中😀乗亅"
	for _, limit := range []int{readBytes, defaultMax} {
		for before := range len(text) + 1 {
			padding := strings.Repeat("x", readBytes-before)
			pieces := newRig(t, "GBK", Replace, limit).read(Position{}, padding+gbk+"\n").bodies()
			if got := strings.Join(pieces, ""); got != padding+text || len(pieces[0]) > limit {
				t.Errorf("%d bytes before the edge: got …%q, first piece of %d bytes", before, got[len(padding):], len(pieces[0]))
			}
		}
	}
}

func TestAnOverLongLineIsSplitMarkedAndCounted(t *testing.T) {
	r := newRig(t, "GBK", Replace, defaultMax).read(Position{}, "short\n"+strings.Repeat("\xD6\xD0", 2_500_000)+"\r\nshort\n")
	var marks string
	for _, e := range r.Events() {
		marks += e.Headers["split"] + ","
		if len(e.Body) > defaultMax {
			t.Errorf("a piece has %d bytes", len(e.Body))
		}
	}
	if want := ",first," + strings.Repeat("middle,", 13) + "last,,"; marks != want {
		t.Errorf("the marks are %s, want %s", marks, want)
	}
	if strings.Join(r.bodies(), "") != "short"+strings.Repeat("中", 2_500_000)+"short" || r.counter("split_lines") != 1 {
		t.Errorf("the pieces don't join to the input, or split_lines = %d", r.counter("split_lines"))
	}
}

func TestALineOfExactlyTheLimitIsNotSplit(t *testing.T) {
	line := strings.Repeat("x", 16)
	events := newRig(t, "", Replace, 16).read(Position{}, line+"\r", "\n").Events()
	if len(events) != 1 || events[0].Body != line || events[0].Headers["split"] != "" {
		t.Errorf("got %+v", events)
	}
}

func TestAnEndlessLineTakesBoundedMemory(t *testing.T) {
	r := newRig(t, "GBK", Replace, defaultMax)
	reader := r.reader(Position{})
	for src := strings.NewReader(strings.Repeat("x", 8<<20)); src.Len() > 0; {
		r.must(reader.Fill(t.Context(), src))
		if held := cap(reader.split.buf) + cap(reader.split.scratch); held > 3*defaultMax+readBytes+64 {
			t.Fatalf("the reader holds %d bytes", held)
		}
	}
}

func TestALongLineThatTricklesInIsNotCopiedAtEachRead(t *testing.T) {
	r := newRig(t, "GBK", Replace, defaultMax)
	reader, burst := r.reader(Position{}), strings.Repeat("x", 1024)
	buffers := map[*byte]bool{}
	for range 3000 {
		r.must(reader.Fill(t.Context(), strings.NewReader(burst)))
		buffers[&reader.split.buf[0]] = true
	}
	if len(buffers) > 5 {
		t.Errorf("the line went through %d buffers", len(buffers))
	}
}

func TestBatchesAreBoundedAndAQuietReaderHoldsLittle(t *testing.T) {
	r := newRig(t, "", Replace, defaultMax)
	var batches int
	reader := r.format.NewReader(Input{Emit: func(_ context.Context, b *event.Batch, _ Position) error {
		if batches++; b.Size() > batchBytes || b.Len() > batchEvents {
			t.Errorf("a batch has %d events of %d bytes", b.Len(), b.Size())
		}
		return nil
	}})
	r.feed(reader, strings.Repeat("\n", 2*batchEvents)+strings.Repeat(strings.Repeat("x", 1024)+"\n", 1024)+"half")
	if batches != 6 || cap(reader.split.buf) != len("half") {
		t.Errorf("got %d batches and a buffer of %d bytes", batches, cap(reader.split.buf))
	}
}

func TestBadBytesAreReplacedCountedAndLoggedWithTheirPlace(t *testing.T) {
	r := newRig(t, "UTF-8", Replace, defaultMax).read(Position{}, "true \uFFFD\nb\xFF\xFFd\nlater\n")
	if got := r.bodies(); !slices.Equal(got, []string{"true \uFFFD", "b\uFFFD\uFFFDd", "later"}) {
		t.Errorf("got %q", got)
	}
	if r.counter("decode_error_events") != 1 || r.counter("decode_error_bytes") != 2 ||
		!strings.Contains(r.Log(), "input=app.log charset=UTF-8 offset=10 ") {
		t.Errorf("counters %v, log %s", r.format.env.Status.Counters(), r.Log())
	}
}

func TestWithoutACharsetOneWarningNamesTheInput(t *testing.T) {
	r := newRig(t, "", DeadLetter, defaultMax).read(Position{}, "ok\n\xD6\xD0\n", "\xFF\n")
	if len(r.Events()) != 3 || strings.Count(r.Log(), "\n") != 1 || !strings.Contains(r.Log(), "input=app.log offset=3") {
		t.Errorf("got %q, log %s", r.bodies(), r.Log())
	}
	if log := newRig(t, "", Replace, 16).read(Position{}, strings.Repeat("中", 50)).Log(); log != "" {
		t.Errorf("UTF-8 was warned of: %s", log)
	}
}

func TestDeadLettersKeepRawBytesAndMoveTheCursor(t *testing.T) {
	r := newRig(t, "GBK", DeadLetter, defaultMax).read(Position{}, "good\n", "\xD6\xD0\xFF\r\n")
	letters := r.letters()
	if len(letters) != 1 || letters[0].Body != "\xD6\xD0\xFF" || letters[0].Headers["offset"] != "5" || letters[0].Headers["file"] != "app.log" {
		t.Errorf("the letters are %+v", letters)
	}
	if len(r.Events()) != 1 || r.ends[1].Offset != 10 || r.counter("decode_error_bytes") != 1 {
		t.Errorf("got %q up to %+v", r.bodies(), r.ends)
	}
	// The store logs the reason, so the reader says nothing.
	if len(r.reasons) != 1 || !strings.HasSuffix(r.reasons[0], " at offset 7") || r.Log() != "" {
		t.Errorf("reasons %q, log %s", r.reasons, r.Log())
	}
}

func TestABadLineThatIsUTF8IsPointedOut(t *testing.T) {
	for _, s := range []setup{
		{onError: Replace}, {onError: DeadLetter}, {onError: Replace, rule: "java"}, {onError: DeadLetter, rule: "java"}, {onError: Replace, limit: 16},
	} {
		s.charset = "GBK"
		for text, want := range map[string]bool{"中 文 日 志 很 长 \n": true, "\xD6\xD0\xFF\n": false} {
			r := s.rig(t).read(Position{}, text)
			if told := r.Log() + strings.Join(r.reasons, "\n"); told == "" || strings.Contains(told, "is valid UTF-8") != want {
				t.Errorf("%+v told of %q: %s", s, text, told)
			}
		}
	}
}

func TestNothingIsEmittedPastADeadLetterThatWasNotStored(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	reader := newRig(t, "GBK", DeadLetter, defaultMax).format.NewReader(Input{Emit: func(context.Context, *event.Batch, Position) error {
		return errors.New("emitted")
	}})
	if err := errors.Join(reader.Fill(ctx, strings.NewReader("\xFF\ngood\n")), reader.End(ctx)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestReviseReadsLettersWithTheCorrectedCharset(t *testing.T) {
	wrong := newRig(t, "UTF-8", DeadLetter, defaultMax).read(Position{}, "\xD6\xD0\n\xFF\n"+strings.Repeat("\xD6\xD0", 6)+"\n")
	right := newRig(t, "GBK", DeadLetter, 16)
	revised, err := right.format.Revise(t.Context(), wrong.Letters()[0])
	right.must(err)
	good := sourcetest.Events(revised)
	if !slices.Equal(sourcetest.Bodies(good), []string{"中", "中中中中中", "中"}) || revised.Stream() != "" {
		t.Fatalf("got %+v", good)
	}
	if h := good[2].Headers; h["split"] != "last" || h["offset"] != "5" || h["file"] != "app.log" {
		t.Errorf("the headers are %v", h)
	}
	if again := right.letters(); len(again) != 1 || again[0].Body != "\xFF" || again[0].Range.Begin != 3 {
		t.Errorf("stored again: %+v", again)
	}
}

func TestReviseStillObeysTheByteOrderMark(t *testing.T) {
	first := newRig(t, "GBK", DeadLetter, defaultMax).read(Position{}, "\xFF\xFEa\x00\x00\xD8")
	revised, err := newRig(t, "GBK", Replace, defaultMax).format.Revise(t.Context(), first.Letters()[0])
	first.must(err)
	if got := sourcetest.Events(revised); len(got) != 1 || got[0].Body != "a\uFFFD" || got[0].Headers[markHeader] != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAReadErrorComesBackAndLosesNothing(t *testing.T) {
	r := newRig(t, "", Replace, defaultMax)
	reader := r.reader(Position{})
	r.feed(reader, "ha")
	closed, _ := io.Pipe()
	r.must(closed.Close())
	if err := reader.Fill(t.Context(), closed); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	if r.feed(reader, "lf\n"); !slices.Equal(r.bodies(), []string{"half"}) {
		t.Errorf("got %q", r.bodies())
	}
}

func TestCheckReportsCharsetsThatCannotBeRead(t *testing.T) {
	for settings, want := range map[Settings]string{
		{Charset: "GKB"}:            "unknown charset: charset GKB, not in [Big5 ",
		{Charset: "ansi"}:           `error charset: "ansi" is Windows' word for the code page of the machine that wrote the text; name that one, such as "GBK"`,
		{Charset: "ISO-2022-KR"}:    `error charset: the charset "ISO-2022-KR" is not supported`,
		{OnDecodeError: DeadLetter}: "warning on_decode_error: without a charset",
	} {
		var c sourcetest.Checker
		if settings.Check(&c); !strings.HasPrefix(c.String(), want) {
			t.Errorf("%+v gave %q, want %q", settings, c.String(), want)
		}
	}
}
