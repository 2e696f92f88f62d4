package produce

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyALeadingUTF8MarkIsDropped(t *testing.T) {
	for text, want := range map[string][]string{
		"\ufeffa\xff\n\ufeffb": {"a\xff", "\ufeffb"},
		"\ufeff":               nil,
		"\xef\xbb":             {"\xef\xbb"},
		"\xff\xfea\x00\n":      {"\xff\xfea\x00"},
	} {
		in := newInput(iotest.OneByteReader(strings.NewReader(text)), Format{}, Delivery{lineBytes: 100})
		var got []string
		record, err := in.nextRecord()
		for ; err == nil; record, err = in.nextRecord() {
			value, _ := record.Value.Encode()
			got = append(got, string(value))
		}
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
			t.Errorf("%q gave %q and %v, want %q", text, got, err, want)
		}
	}
}
