package console

import (
	"strconv"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestBytesAreShownFaithfully(t *testing.T) {
	for _, c := range []struct {
		charset, data, want string
		limit               int
		omitted             int64
	}{
		{"UTF-8", "中\\xff\xff\xe4\xb8\ufffd", "中\\xff[\\xff\\xe4\\xb8]\ufffd", 99, 0},
		{"UTF-8", "a\tb\r\n\x00\x1b\u202e\ufeff", "a\tb[\\r]\n[\\x00\\x1b\\u202e\\ufeff]", 99, 0},
		{"UTF-8", "中文字", "中文", 4, 3},
		{"GBK", "\xcf\xb5\xcd\xb3\x95\x32\x82\x36\xff\xd6\n\xd6", "系统𠀀[\\xff\\xd6]\n[\\xd6]", 99, 0},
		{"Big5", "\xa4\xa4\xa4\xe5", "中文", 99, 0},
		{"Shift_JIS", "\x93\xfa\x96\x7b", "日本", 99, 0},
		{"ISO-8859-1", "caf\xe9\x80", "café[\\u0080]", 99, 0},
		{"UTF-16LE", "a\x00\x3d\xd8\x00\xde\x00\xd8b\x00c", "a😀[\\x00\\xd8]b[\\x63]", 99, 0},
		{"hex", "a\xff\n!", "61 ff 0a", 3, 1},
	} {
		shown, got := parseQuery("charset="+c.charset).charset().show([]byte(c.data), c.limit), ""
		for _, run := range shown.Runs {
			if run.Escapes {
				run.Text = "[" + run.Text + "]"
			}
			got += run.Text
		}
		equal(t, got, c.want)
		equal(t, shown.Omitted, c.omitted)
	}
}

func TestAnyBytesCanBeToldBackFromWhatIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data, back := rapid.SliceOf(rapid.Byte()).Draw(t, "data"), ""
		for _, run := range utf8Charset.show(data, len(data)).Runs {
			if run.Escapes {
				run.Text, _ = strconv.Unquote(`"` + run.Text + `"`)
			}
			back += run.Text
		}
		if back != string(data) {
			t.Fatalf("it reads %q", back)
		}
		for _, c := range charsets {
			for _, run := range c.show(data, len(data)).Runs {
				if !utf8.ValidString(run.Text) {
					t.Fatalf("%s shows %q", c.name, run.Text)
				}
			}
		}
	})
}

func TestHeadersAreBoundedInNumberAndBytes(t *testing.T) {
	headerAt := func(int) (_, _ []byte) { return []byte("name"), []byte("value!") }
	equal(t, lens{utf8Charset, room{bytes: 1000, headers: 3}}.content(nil, nil, 1e6, headerAt).OmittedHeaders, 1e6-3)
	c := lens{utf8Charset, room{bytes: 26, headers: 100}}.content(nil, nil, 10, headerAt)
	equal(t, c.OmittedHeaders, 7)
	equal(t, c.Headers[2].Value, text{Runs: []run{{Text: "va"}}, Omitted: 4})
}

func TestTimesAreInTheAgentsZoneUnlessTheyNameOne(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 8*3600))
	for typed, want := range map[string]string{
		"2026-03-01":                  "2026-02-28T16:00:00Z",
		"+2026-03-01+09:30+":          "2026-03-01T01:30:00Z",
		"2026-03-01+09:30:01.250":     "2026-03-01T01:30:01.25Z",
		"2026-03-01T09:30:00Z":        "2026-03-01T09:30:00Z",
		"2026-03-01+09:30:00%2B01:00": "2026-03-01T08:30:00Z",
		"2d":                          "2026-02-27T04:00:00Z",
		"1772328601":                  "2026-03-01T01:30:01Z",
		"1772328601250":               "2026-03-01T01:30:01.25Z",
		"2026-03-01+09:30:01,250":     "2026-03-01T01:30:01.25Z",
		"1h30m":                       "2026-03-01T02:30:00Z",
	} {
		got, _ := parseQuery("time="+typed).moment("time", now)
		equal(t, got.UTC().Format(time.RFC3339Nano), want)
	}
}

func TestNumbersAreRoundedForAGlance(t *testing.T) {
	for n, want := range map[float64]string{0: "0", 0.01: "<0.1", 2.34: "2.3", 10: "10", 9999: "9,999", 20000: "20k", 1250000: "1.2M", 1e8: "100M"} {
		equal(t, rounded(n), want)
	}
	for c, want := range map[config]string{
		{Name: "retention.ms", Value: "604800000"}: "7 d", {Name: "segment.ms", Value: "5400000"}: "1 h 30 min",
		{Name: "segment.bytes", Value: "1073741824"}: "1.0 GiB", {Name: "flush.ms", Value: "9223372036854775807"}: "no limit",
		{Name: "flush.ms", Value: "9223372036854775806"}: "", {Name: "min.insync.replicas", Value: "2"}: "",
	} {
		equal(t, c.Meaning(), want)
	}
}
