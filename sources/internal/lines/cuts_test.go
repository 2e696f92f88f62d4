package lines

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/sources/internal/sourcetest"
)

var cutCharsets = []string{
	"", "GBK", "UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "Shift_JIS", "EUC-JP", "Big5", "latin1",
	"ISO-2022-JP", "HZ-GB-2312", "IBM037",
}

// cut returns input in parts of these lengths, taken in turn.
func cut(input string, lengths []byte) (parts []string) {
	for i := 0; len(lengths) > 0 && len(input) > 0; i++ {
		n := min(int(lengths[i%len(lengths)])+1, len(input))
		parts, input = append(parts, input[:n]), input[n:]
	}
	return append(parts, input)
}

// outputAfter returns the events and then the dead letters, without so many of each.
func (r *rig) outputAfter(given [2]int) []sourcetest.Event {
	return append([]sourcetest.Event{}, slices.Concat(r.Events()[given[0]:], r.letters()[given[1]:])...)
}

// checkCuts holds that neither the cuts, nor a restart after any batch, changes the output.
func checkCuts(t failer, s setup, input string, lengths []byte) {
	var none [2]int
	whole := s.rig(t).read(Position{}, input)
	for _, e := range whole.Events() {
		if len(e.Body) > s.limit || s.charset != "" && !s.container && !utf8.ValidString(e.Body) {
			t.Fatalf("the event %q is too long, or not UTF-8", e.Body)
		}
	}
	if read := whole.counter("read_bytes"); read != int64(len(input)) {
		t.Fatalf("%d of %d bytes were read", read, len(input))
	}
	inParts := s.rig(t).read(Position{}, cut(input, lengths)...)
	if got, want := inParts.outputAfter(none), whole.outputAfter(none); !reflect.DeepEqual(got, want) {
		t.Fatalf("in parts: %+v\nwhole: %+v", got, want)
	}
	for i, at := range inParts.ends {
		if ok, err := at.Follows(strings.NewReader(input)); !ok {
			t.Fatalf("%+v doesn't follow the input: %v", at, err)
		}
		resumed := s.rig(t).read(at, input[at.Offset:])
		if got, want := resumed.outputAfter(none), whole.outputAfter(inParts.given[i]); !reflect.DeepEqual(got, want) {
			t.Fatalf("from %+v: %+v\nwhole: %+v", at, got, want)
		}
	}
}

var (
	cutRules = []string{"", "^[a0]", "^never", "java", "python", "go"}
	// containerCharsets are those that a container log can hold.
	containerCharsets = []string{"", "GBK", "UTF-8", "Shift_JIS", "ISO-2022-JP"}
	traceLines        = []string{
		"2026-12-25 x", "a.BError: c", "\tat a", "Caused by: d", "Traceback (most recent call last):", `  File "a"`,
		"KeyError: 1", "panic: a", "goroutine 1 []:", "a.b()", "exit status 2", "", "a", "\xD6\xD0\xD6", "\xFF", "\r",
		"\x1B$BCfCfCfCfCfCfCf", strings.Repeat("中", 30),
	}
)

func drawSetup(t *rapid.T, charsets []string) setup {
	return setup{
		charset: rapid.SampledFrom(charsets).Draw(t, "charset"), rule: rapid.SampledFrom(cutRules).Draw(t, "rule"),
		onError: rapid.SampledFrom([]string{Replace, DeadLetter}).Draw(t, "on error"), limit: rapid.IntRange(16, 60).Draw(t, "limit"),
	}
}

func drawLengths(t *rapid.T) []byte {
	return rapid.SliceOfN(rapid.ByteMax(20), 1, 5).Draw(t, "lengths")
}

// drawRecords returns the lines of a container log, in both forms and in neither.
func drawRecords(t *rapid.T) []string {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		stream := rapid.SampledFrom([]string{"stdout", "stderr"}).Draw(t, "stream")
		text, partial := rapid.SampledFrom(traceLines).Draw(t, "text"), rapid.Bool().Draw(t, "partial")
		switch rapid.IntRange(0, 9).Draw(t, "form") {
		case 0:
			return text + "\n"
		case 1, 2:
			return docker(stream, text+map[bool]string{false: "\n"}[partial])
		case 3:
			return criAt(9, stream, "F", text)
		}
		return cri(stream, map[bool]string{true: "P", false: "F"}[partial], text)
	}), 0, 30).Draw(t, "records")
}

func TestJoinedTracesDependOnNeitherCutsNorRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := strings.Join(rapid.SliceOfN(rapid.SampledFrom(traceLines), 0, 30).Draw(t, "lines"), "\n")
		checkCuts(t, drawSetup(t, containerCharsets), input, drawLengths(t))
	})
}

func TestContainerLogsDependOnNeitherCutsNorRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetup(t, containerCharsets)
		s.container = true
		checkCuts(t, s, strings.Join(drawRecords(t), ""), drawLengths(t))
	})
}

func TestOutputDependsOnNeitherCutsNorRestarts(t *testing.T) {
	marks := rapid.SampledFrom([]string{"", "", "", "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF", "\xFF\xFE\x00\x00", "\x84\x31\x95\x33"})
	parts := rapid.SampledFrom([]string{
		"\n", "\r", "\r\n", "\x00", "\r\x00\n\x00", "a", "0123456789", "a\x00b\x00c\x00d\x00", "中", "😀", "\xD6\xD0",
		"\x94\x39\xFC\x36", "\x81\x30\x81\x30\x81\x30\x81\x30", "\x81\x5C", "\xFF", "\x8F\xB0\xA1", "\x3D\xD8\x00\xDE",
		"\x1B$B", "\x1B$(D\x1B(B\x1B(I\x1B$(D", "~{", "~}", "\x25", "\x15",
	})
	rapid.Check(t, func(t *rapid.T) {
		input := marks.Draw(t, "mark")
		for range rapid.IntRange(0, 20).Draw(t, "runs") {
			input += strings.Repeat(parts.Draw(t, "part"), rapid.IntRange(1, 12).Draw(t, "times"))
		}
		checkCuts(t, drawSetup(t, cutCharsets), input, drawLengths(t))
	})
}

func FuzzOutputDependsOnNeitherCutsNorRestarts(f *testing.F) {
	f.Add(byte(1), byte(0), byte(0), "a\r\n"+strings.Repeat("\xD6\xD0\x94\x39\xFC\x36", 12)+"\xFF\nend", []byte{0})
	f.Add(byte(0), byte(1), byte(0), "\xFF\xFE"+strings.Repeat("\x0A\x4E", 30)+"\r\x00\n\x00\x3D\xD8", []byte{2, 0})
	f.Add(byte(1), byte(41), byte(6), strings.Join(traceLines, "\n"), []byte{3})
	f.Add(byte(1), byte(0), byte(7), cri("stdout", "P", "a\xD6")+docker("stderr", "a.BError\n")+cri("stdout", "F", "\xD0")+
		"other\n"+cri("stderr", "F", "\tat a.b(C.java:1)")+cri("stdout", "F", "a"), []byte{9})
	f.Fuzz(func(t *testing.T, charset, mode, join byte, input string, lengths []byte) {
		s := setup{
			charset: cutCharsets[int(charset)%len(cutCharsets)], onError: []string{Replace, DeadLetter}[mode%2],
			limit: 16 + int(mode/2), rule: cutRules[int(join/2)%len(cutRules)], container: join%2 == 1,
		}
		if s.container {
			s.charset = containerCharsets[int(charset)%len(containerCharsets)]
		}
		checkCuts(t, s, input[:min(len(input), 512)], lengths)
	})
}

func TestShiftStateLastsThroughASplitLineButNotPastItsEnd(t *testing.T) {
	for charset, input := range map[string]string{
		"ISO-2022-JP": "\x1B$B" + strings.Repeat("Cf", 7) + "\r\nCf",
		"HZ-GB-2312":  "~{" + strings.Repeat("VP", 7) + "\nCf",
	} {
		if got, want := bodiesOf(newRig(t, charset, Replace, 16).read(Position{}, input)), "中中中中中|中中|Cf"; got != want {
			t.Errorf("%s: got %s", charset, got)
		}
		checkCuts(t, setup{charset: charset, limit: 16}, input, []byte{0})
	}
}

func TestBothLineEndsOfEBCDICEndALine(t *testing.T) {
	if got := bodiesOf(newRig(t, "IBM1047", Replace, 16).read(Position{}, "\x81\x15\x82\r\x25\x83")); got != "a|b|c" {
		t.Errorf("got %s", got)
	}
}

func bodiesOf(r *rig) string {
	var bodies []string
	for _, e := range r.Events() {
		bodies = append(bodies, e.Body)
	}
	return strings.Join(bodies, "|")
}
