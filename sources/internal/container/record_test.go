package container

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const stamp = "2026-12-25T10:00:00.123456789+08:00"

func TestRecordsOfBothFormsAreRead(t *testing.T) {
	when := time.Date(2026, 12, 25, 2, 0, 0, 123456789, time.UTC)
	for line, want := range map[string]string{
		`@ stdout F  a b `: `stdout false " a b "`,
		`@ stderr P:x a`:   `stderr true "a"`,
		`@ stdout F`:       `stdout false ""`,
		`{"log":"\u003c\"中\"\\\t\r\n","stream":"stderr","time":"@"}`:   `stderr false "<\"中\"\\\t"`,
		`{"log":"\ud83d\ude00","stream":"stdout","time":"@"}`:          `stdout true "😀"`,
		`{"log":"a\n","stream":"stdout","attrs":{"a":"b"},"time":"@"}`: `stdout false "a"`,
		`{"time": "@", "stream": "stdout", "log": "a\n"}`:              `stdout false "a"`,
		`{"log":"` + "\xFF" + `\n","stream":"stdout","time":"@"}`:      `stdout false "\xff"`,
	} {
		r, ok := Parse([]byte(strings.Replace(line, "@", stamp, 1)), new([]byte))
		if got := fmt.Sprintf("%v %v %q", r.Stream, r.Partial, r.Text); !ok || got != want || !r.Time.Equal(when) {
			t.Errorf("%s: got %v, %s at %v", line, ok, got, r.Time)
		}
	}
}

func TestOtherLinesAreNoRecords(t *testing.T) {
	for _, line := range []string{
		"", "plain", "@ stdout", "@ stdin F a", "@ stdout Fine", "today stdout F a", "0001-01-01T00:00:00Z stdout F a",
		`{`, `{"log":"a\`, `{"log":"\u00"`, `{"log":"\x","stream":"stdout","time":"@"}`, `{"stream":"stdout","time":"@"}`,
		`{"log":"a","stream":"stdout","time":"@"} b`, `{"log":"a","stream":"stdout"}`,
		`{"stream":"stdout","time":"@","log":"` + "\xFF" + `"}`,
	} {
		if r, ok := Parse([]byte(strings.Replace(line, "@", stamp, 1)), new([]byte)); ok {
			t.Errorf("%s was read as %+v", line, r)
		}
	}
}

func FuzzTheQuickReaderAgreesWithJSON(f *testing.F) {
	f.Add(`a\"\\\/\b\f\n\r\t\u00e9\u4E2D\\`)
	f.Fuzz(func(t *testing.T, quoted string) {
		line := []byte(`{"log":"` + quoted + `","stream":"stdout","time":"t"}`)
		got, _, _, quick := usualFields(line, new([]byte))
		if want, _, _, valid := anyFields(line); quick && valid && string(got) != string(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
