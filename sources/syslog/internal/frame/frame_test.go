package frame

import (
	"slices"
	"strings"
	"testing"
)

// frames feeds the stream in reads of one size. A part of a long frame is marked with a "+".
func frames(stream string, windowBytes, readBytes int) (found []string, short bool) {
	f := New(windowBytes)
	take := func(data []byte, more bool) int {
		if more {
			found = append(found, string(data[:len(data)-2])+"+")
			return len(data) - 2
		}
		found = append(found, string(data))
		return len(data)
	}
	for read := range slices.Chunk([]byte(stream), readBytes) {
		f.Feed(read, take)
		clear(read)
	}
	short = f.End(take)
	return found, short
}

func TestFramesAreFoundHoweverTheStreamIsCut(t *testing.T) {
	for _, c := range []struct {
		name, stream string
		want         []string
		short        bool
	}{
		{name: "terminators", stream: "a\nb\r\nc\x00d\n\x00e\rf", want: []string{"a", "b", "c", "d", "e\rf"}},
		{name: "blank frames", stream: "\n\r\n\x00a\n\n", want: []string{"a"}},
		{name: "counts", stream: "9 <1>a\nb\x00c!9 <1>中文", want: []string{"<1>a\nb\x00c!", "<1>中文"}},
		{name: "counts and terminators", stream: "5 <1>a\n4 <1>b\r\n<1>c\n4 <1>d", want: []string{"<1>a", "<1>b", "<1>c", "<1>d"}},
		{name: "numbers that are no counts", stream: "3 errors\n404 <b>\n42: x\n05 <1>a\n7\n12 <", want: []string{"3 errors", "404 <b>", "42: x", "05 <1>a", "7", "12 <"}},
		{name: "too many digits", stream: "1234567890 <1>\n", want: []string{"1234567890 <1>"}},
		{name: "no priority after a counted frame", stream: "4 <1>a5 hello2 hi", want: []string{"<1>a", "hello", "hi"}},
		{name: "a line after a counted frame", stream: "4 <1>a12 apples\n2026 ends\n", want: []string{"<1>a", "12 apples", "2026 ends"}},
		{name: "a count that is too high", stream: "999999999 <1>a", want: []string{"<1>a"}, short: true},
		{name: "a long line", stream: "0123456789abcdefghij\nk\n", want: []string{"0123456789abcd+", "efghij", "k"}},
		{name: "a long counted frame", stream: "20 <1>3456789abcdefghij4 <1>k", want: []string{"<1>3456789abcd+", "efghij", "<1>k"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for readBytes := 1; readBytes <= len(c.stream); readBytes++ {
				if got, short := frames(c.stream, 16, readBytes); !slices.Equal(got, c.want) || short != c.short {
					t.Fatalf("in reads of %d: got %q, short %v; want %q", readBytes, got, short, c.want)
				}
			}
		})
	}
}

func TestAnEndlessFrameHoldsOnlyAWindow(t *testing.T) {
	const windowBytes = 10_000
	f, read := New(windowBytes), []byte(strings.Repeat("x", 3333))
	for range 1000 {
		f.Feed(read, func(data []byte, _ bool) int { return len(data) })
		if cap(f.held) > 2*(windowBytes+stepBytes) {
			t.Fatalf("holds %d bytes", cap(f.held))
		}
	}
}

func TestDatagramLosesOnlyItsFraming(t *testing.T) {
	for data, want := range map[string]string{
		"<1>a\nb\n": "<1>a\nb", "<1>a\r\n\x00": "<1>a", "4 <1>a": "<1>a", "3 <1>a": "3 <1>a", "2 hi": "2 hi", "": "",
	} {
		if got := string(Datagram([]byte(data))); got != want {
			t.Errorf("%q gave %q, want %q", data, got, want)
		}
	}
}
