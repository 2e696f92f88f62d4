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

// outputFrom returns the events and then the dead letters that begin at an offset or later.
func (r *rig) outputFrom(offset int64) []sourcetest.Event {
	all := append([]sourcetest.Event{}, slices.Concat(r.Events(), r.letters())...)
	return slices.DeleteFunc(all, func(e sourcetest.Event) bool { return e.Range.Begin < offset })
}

// checkCuts holds that neither the cuts, nor a restart after any batch, changes the output.
func checkCuts(t failer, charset, onError string, limit int, input string, lengths []byte) {
	whole := newRig(t, charset, onError, limit).read(Position{}, input)
	for _, e := range whole.Events() {
		if len(e.Body) > limit || charset != "" && !utf8.ValidString(e.Body) {
			t.Fatalf("the event %q is too long, or not UTF-8", e.Body)
		}
	}
	if read := whole.counter("read_bytes"); read != int64(len(input)) {
		t.Fatalf("%d of %d bytes were read", read, len(input))
	}
	inParts := newRig(t, charset, onError, limit).read(Position{}, cut(input, lengths)...)
	if got, want := inParts.outputFrom(0), whole.outputFrom(0); !reflect.DeepEqual(got, want) {
		t.Fatalf("in parts: %+v\nwhole: %+v", got, want)
	}
	for _, at := range inParts.ends {
		if ok, err := at.Follows(strings.NewReader(input)); !ok {
			t.Fatalf("%+v doesn't follow the input: %v", at, err)
		}
		resumed := newRig(t, charset, onError, limit).read(at, input[at.Offset:])
		if got, want := resumed.outputFrom(0), whole.outputFrom(at.Offset); !reflect.DeepEqual(got, want) {
			t.Fatalf("from %+v: %+v\nwhole: %+v", at, got, want)
		}
	}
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
		checkCuts(t, rapid.SampledFrom(cutCharsets).Draw(t, "charset"), rapid.SampledFrom([]string{Replace, DeadLetter}).Draw(t, "on error"),
			rapid.IntRange(16, 40).Draw(t, "limit"), input, rapid.SliceOfN(rapid.ByteMax(20), 1, 5).Draw(t, "lengths"))
	})
}

func FuzzOutputDependsOnNeitherCutsNorRestarts(f *testing.F) {
	f.Add(byte(1), byte(0), "a\r\n"+strings.Repeat("\xD6\xD0\x94\x39\xFC\x36", 12)+"\xFF\nend", []byte{0})
	f.Add(byte(0), byte(1), "\xFF\xFE"+strings.Repeat("\x0A\x4E", 30)+"\r\x00\n\x00\x3D\xD8", []byte{2, 0})
	f.Fuzz(func(t *testing.T, charset, mode byte, input string, lengths []byte) {
		onError := []string{Replace, DeadLetter}[mode%2]
		checkCuts(t, cutCharsets[int(charset)%len(cutCharsets)], onError, 16+int(mode/2), input[:min(len(input), 512)], lengths)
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
		checkCuts(t, charset, Replace, 16, input, []byte{0})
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
