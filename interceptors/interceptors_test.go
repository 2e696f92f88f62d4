// Package interceptors_test runs each interceptor from the HCL that a user would write.
package interceptors_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/interceptors/extract"
	"github.com/millrace/millrace/interceptors/filter"
	"github.com/millrace/millrace/interceptors/headers"
	"github.com/millrace/millrace/interceptors/json"
	"github.com/millrace/millrace/interceptors/replace"
	"github.com/millrace/millrace/interceptors/timestamp"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

var readAt = time.Date(2027, 1, 1, 0, 10, 0, 0, time.UTC)

// lines is a source of one batch, read at readAt from /var/log/shop/app.log.
type lines struct {
	component.Opener[component.Source]
	bodies []string
}

func (*lines) Check(component.Checker) {}

func (l *lines) Preview(ctx context.Context, _ component.Env, _ component.Sample, out component.Emitter) error {
	b := event.New("")
	b.SetHeader(event.Header{Name: "file", Value: "/var/log/shop/app.log"})
	for _, body := range l.bodies {
		b.Append([]byte(body), readAt, event.Range{})
	}
	return out.Emit(ctx, b, func() {})
}

func load(t testing.TB, blocks string, in component.Opener[component.Source]) (*pipelines.Pipeline, string) {
	path := filepath.Join(t.TempDir(), "p.hcl")
	text := "source \"lines\" \"in\" {\n" + blocks + "\nchannels = [channel.c]\n}\n" +
		"channel \"memory\" \"c\" {}\nsink \"discard\" \"out\" { channel = channel.c }"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	source := func() component.Opener[component.Source] { return in }
	sink := func() component.Opener[component.Sink] { return new(discard) }
	return pipelines.Load([]string{path}, pipelines.Components{
		Sources: []component.Type[component.Source]{{Name: "lines", Settings: source}},
		Interceptors: []component.Type[component.Interceptor]{
			extract.Type(), filter.Type(), headers.Type(), json.Type(), replace.Type(), timestamp.Type(),
		},
		Channels: []component.Type[component.Channel]{memory.Type()},
		Sinks:    []component.Type[component.Sink]{{Name: "discard", Settings: sink}},
	})
}

// expect takes each body, followed by what it should come to.
func expect(t *testing.T, blocks string, bodiesAndResults ...string) {
	t.Helper()
	var bodies, want, got []string
	for pair := range slices.Chunk(bodiesAndResults, 2) {
		bodies, want = append(bodies, pair[0]), append(want, pair[1])
	}
	pipeline, report := load(t, blocks, &lines{bodies: bodies})
	if pipeline == nil {
		t.Fatal(report)
	}
	outcomes, err := pipeline.Preview(t.Context(), "in", component.Sample{}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	for o, err := range outcomes {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, changes(o, bodies[len(got)]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s\n got %q\nwant %q", blocks, got, want)
	}
}

// changes tells how an event differs from the source's.
func changes(o pipelines.Outcome, body string) string {
	var all []string
	if o.DroppedBy != "" {
		all = append(all, "dropped")
	} else if o.DeadLetter != "" {
		all = append(all, "failed:"+o.DeadLetter[strings.LastIndex(o.DeadLetter, ":")+1:])
	}
	if now := string(o.Batch.Body(o.Index)); now != body {
		all = append(all, now)
	}
	if at := o.Batch.Time(o.Index); !at.Equal(readAt) {
		all = append(all, at.UTC().Format(time.RFC3339Nano))
	}
	if _, has := o.Batch.Header(o.Index, "file"); !has {
		all = append(all, "-file")
	}
	set := slices.DeleteFunc(o.Batch.AppendHeaders(nil, o.Index), func(h event.Header) bool { return !h.Forward })
	slices.SortFunc(set, func(a, b event.Header) int { return cmp.Compare(a.Name, b.Name) })
	for _, h := range set {
		all = append(all, h.Name+"="+h.Value)
	}
	return strings.Join(all, " ")
}

func TestHeaders(t *testing.T) {
	expect(t, `intercept "headers" { set = { env = "prod", n = event.body == "" ? null : event.body * 2, was = event.headers.env } }`,
		"2", "env=prod n=4 was=", "", "env=prod was=", "x", "failed: the text is not a number")
	expect(t, "intercept \"headers\" {\n set = { path = event.headers.file }\n remove = [\"file\"]\n}",
		"", "-file path=/var/log/shop/app.log")
	expect(t, `intercept "headers" { set = { tmp_a = 1, tmp_b = event.body, b = 2 } }
		intercept "headers" { remove_regex = "^tmp_" }`, "x", "b=2")
	expect(t, `intercept "extract" { regex = "(?P<level>WARN)" }
		intercept "headers" {
		  set       = { level = "INFO", file = "other", new = "x" }
		  overwrite = false
		}`, "WARN", "level=WARN new=x", "", "level=INFO new=x")
}

func TestFilter(t *testing.T) {
	expect(t, `intercept "filter" { keep = event.body > 1 }`, "1", "dropped", "2", "", "\xff", "failed: the text is not a number")
	expect(t, `intercept "filter" { keep = !endswith(event.headers.file, ".log") }`, "a", "dropped", "b", "dropped")
}

func TestExtract(t *testing.T) {
	expect(t, `intercept "extract" { regex = "level=(?P<level>\\w*)( user=(?P<user>\\S+))?" }`,
		"\xff level=WARN user=张三", "level=WARN user=张三", "level=", "level=", "none", "")
	expect(t, "intercept \"extract\" {\n from = event.headers.file\n regex = \"/var/log/(?P<app>[^/]+)/\"\n}", "a", "app=shop", "b", "app=shop")
	expect(t, "intercept \"extract\" {\n from = event.headers.file\n regex = \"(?P<n>x)\"\n on_error = \"dead_letter\"\n}",
		"a", "failed: the regex does not match", "b", "failed: the regex does not match")
}

func TestJSON(t *testing.T) {
	expect(t, `intercept "json" { fields = { level = "log.level", id = "id", at = "@timestamp", tag = "tags.0" } }`,
		`{"log":{"level":"W\u00e4rn"},"id":12345678901234567890}`, "id=12345678901234567890 level=Wärn",
		` {"log.level":"INFO","id":null,"@timestamp":true,"tags":[{"a": 1}]}`, `at=true level=INFO tag={"a": 1}`,
		`{"id":1`, "", `text {"id":1}`, "", `{"id":`+strings.Repeat("[", 1<<20), "")
	expect(t, "intercept \"json\" {\n fields = { a = \"*\" }\n on_error = \"dead_letter\"\n}",
		`{"b":1}`, "", `{"*":1}`, "a=1", `[1]`, "failed: the text is not a JSON object")
}

func TestReplace(t *testing.T) {
	expect(t, "intercept \"replace\" {\n regex = \"\\\\b\\\\d{12}(\\\\d{4})\\\\b\"\n with = \"****$1\"\n}",
		"a 4111111111111111 \xff 5500000000000004", "a ****1111 \xff ****0004", "\xff\uF900 12", "")
}

func TestADeadLetterIsAsTheSourceGaveIt(t *testing.T) {
	expect(t, `intercept "filter" { keep = event.body != "first" }
		intercept "replace" {
		  regex = "secret"
		  with  = "***"
		}
		intercept "headers" { set = { a = "b" } }
		intercept "filter" { keep = event.body > 0 }`,
		"first", "dropped", "secret", "failed: the text is not a number", "1", "a=b")
}

func TestTimestamp(t *testing.T) {
	for _, c := range [][]string{
		{"%Y-%m-%d %H:%M:%S,%f", "Asia/Shanghai", "[main] 2026-03-07 08:00:01,25 INFO 2020-01-01 00:00:00,0", "2026-03-07T00:00:01.25Z",
			"2026-02-30 08:00:01,0", "", "12026-03-07 08:00:01,0", "", "1969-03-07 08:00:01,0", "", "9999-03-07 08:00:01,0", "", "", ""},
		{"%FT%T.%f%z", "Asia/Shanghai", "2026-03-07T08:00:01.123456789Z", "2026-03-07T08:00:01.123456789Z",
			"2026-03-07T08:00:01.1-05:30", "2026-03-07T13:30:01.1Z", "2026-03-07T08:00:01.1+01: x", "2026-03-07T07:00:01.1Z"},
		{"[%d/%b/%Y:%T %z]", "UTC", `10.0.0.1 - - [07/MAR/2026:08:00:01 +0800] "GET /"`, "2026-03-07T00:00:01Z"},
		{"%b %e %T", "UTC", "Dec 31 23:59:00 host", "2026-12-31T23:59:00Z", "Jan  1 00:09:00", "2027-01-01T00:09:00Z",
			"Feb 29 00:00:00", "2028-02-29T00:00:00Z"},
		{"%T.%L", "+08:00", "07:59:00.500 [main]", "2026-12-31T23:59:00.5Z", "23:00:00.000", "2026-12-31T15:00:00Z"},
		{"%a %B %d %I:%M %p %Z %y", "Asia/Shanghai", "Sat March 7 12:05 AM CST 26", "2026-03-06T16:05:00Z",
			"saturday Mar 7 1:05 pm GMT+01:00 99", "1999-03-07T12:05:00Z"},
		{"%Y年%m月%d日", "America/New_York", "于2026年7月4日", "2026-07-04T04:00:00Z"},
		{"%Y%m%d%H%M%S", "UTC", "id=20260307080001", "2026-03-07T08:00:01Z", "202603070800019", ""},
		{"%Q", "UTC", "n=5 t=1772927225123", "2026-03-07T23:47:05.123Z", "9999999999999", ""},
		{"%Y/%-m/%-d %-H:%M:%S.%3N", "UTC", "2026/3/7 8:00:01.250", "2026-03-07T08:00:01.25Z"},
		{"%s.%f", "UTC", "1772927225.5", "2026-03-07T23:47:05.5Z"},
	} {
		expect(t, fmt.Sprintf("intercept \"timestamp\" {\n format = %q\n time_zone = %q\n}", c[0], c[1]), c[2:]...)
	}
	expect(t, "intercept \"timestamp\" {\n from = event.headers.file\n format = \"%F\"\n on_error = \"dead_letter\"\n}",
		"2026-03-07", "failed: the text holds no time in this format")
}

func TestWrongSettingsAreRefused(t *testing.T) {
	for blocks, want := range map[string]string{
		`intercept "filtr" {}`:                                             `unknown interceptor type "filtr"; did you mean "filter"?`,
		`intercept "filter" "name" {}`:                                     "has a type and no name",
		`intercept "filter" {}`:                                            `intercept "filter" needs the attribute keep`,
		`intercept "headers" { remove = ["offset"] }`:                      "can't be removed",
		`intercept "headers" { set = { "" = 1 } }`:                         "needs a name",
		`intercept "extract" { regex = "(a)" }`:                            "only named groups",
		`intercept "extract" { regex = "(?<=a)(?P<b>b)" }`:                 "no look-around",
		`intercept "json" { fields = {} }`:                                 "name a header and its field",
		"intercept \"replace\" {\n regex = \"(a)\"\n with = \"$2\"\n}":     `no group "2"`,
		`intercept "timestamp" { format = "yyyy-MM-dd" }`:                  "write it as strftime does",
		`intercept "timestamp" { format = "%Y-%M-%d" }`:                    "%M is the minute",
		`intercept "timestamp" { format = "%F %H:%m:%S" }`:                 "given twice",
		`intercept "timestamp" { format = "%F %H:%M:%s" }`:                 "%S is the second",
		"intercept \"replace\" {\n regex = \"\"\n with = \"x\"\n}":         "an empty pattern",
		`intercept "timestamp" { format = "%F %K" }`:                       `unknown directive at "%K"`,
		"intercept \"timestamp\" {\nformat = \"%F\"\ntime_zone = \"X\"\n}": "unknown time zone",
		"route {\n when = true\n channels = []\n}":                         "a route needs at least one channel",
		"route {\n channels = [channel.c]\n}":                              "route needs the attribute when",
	} {
		if pipeline, report := load(t, blocks, new(lines)); pipeline != nil || !strings.Contains(report, want) || strings.Count(report, "error:") != 1 {
			t.Errorf("%s gave\n%swant one error: %s", blocks, report, want)
		}
	}
}

func TestSettingsThatCannotMeanWhatTheySayAreWarnedOf(t *testing.T) {
	for blocks, want := range map[string]string{
		"intercept \"extract\" {\n from = \"file\"\n regex = \"/(?P<app>.+)/\"\n}": "this is fixed text",
		"intercept \"extract\" {\n from = \"/a/\"\n regex = \"/(?P<app>.+)/\"\n}":  "",
		"intercept \"json\" {\n from = \"body\"\n fields = { a = \"a\" }\n}":       "this is fixed text",
		"intercept \"timestamp\" {\n from = \"time\"\n format = \"%F\"\n}":         "this is fixed text",
		`intercept "json" { fields = { a = "$.a" } }`:                              "not as JSONPath",
		`intercept "json" { fields = { a = "tags[0]" } }`:                          "not as JSONPath",
		"intercept \"replace\" {\n regex = \"(a)\"\n with = \"\\\\1\"\n}":          "a group is written $1",
	} {
		if pipeline, report := load(t, blocks, new(lines)); pipeline == nil || !strings.Contains(report, want) || (report == "") != (want == "") {
			t.Errorf("%s gave\n%swant the warning %q", blocks, report, want)
		}
	}
}

func TestTextThatIsNoJSONIsCounted(t *testing.T) {
	for from, want := range map[string]string{`"[${event.body}]"`: "json_invalid_events=3", "event.headers.none": "json_invalid_events=3", "event.body": ""} {
		pipeline, report := load(t, "intercept \"json\" {\n fields = { a = \"a\" }\n from = "+from+"\n}", &flood{3})
		if pipeline == nil {
			t.Fatal(report)
		}
		var log strings.Builder
		err := pipeline.Run(t.Context(), pipelines.Options{Once: true, Log: slog.New(slog.NewTextHandler(&log, nil))})
		if got := regexp.MustCompile(`json_invalid_events=\d+`).FindString(log.String()); got != want || err != nil {
			t.Errorf("from %s gave %q, %v; want %q", from, got, err, want)
		}
	}
}

// flood is a source of so many events, in batches as a file's.
type flood struct{ events int }

func (*flood) Check(component.Checker)                        {}
func (f *flood) Open(component.Env) (component.Source, error) { return f, nil }
func (*flood) Close() error                                   { return nil }

func (f *flood) Run(ctx context.Context, out component.Emitter) error {
	line := []byte(`{"time":"2026-03-07 08:00:01","level":"INFO","message":"user=u1234 ` + strings.Repeat("x", 130) + `"}`)
	for left := f.events; left > 0; {
		b := event.New("file")
		for ; left > 0 && b.Size() < 256<<10; left-- {
			b.Append(line, readAt, event.Range{})
		}
		if err := out.Emit(ctx, b, func() {}); err != nil {
			return err
		}
	}
	return nil
}

type discard struct{}

func (*discard) Check(component.Checker)                      {}
func (d *discard) Open(component.Env) (component.Sink, error) { return d, nil }

func (*discard) Run(ctx context.Context, in component.Intake) error {
	for {
		d, err := in.Take(ctx)
		if err != nil {
			return nil
		}
		d.Ack()
	}
}

// BenchmarkPipeline times an event of 200 bytes from a source to a sink, through each block.
func BenchmarkPipeline(b *testing.B) {
	for _, c := range [][2]string{
		{"plain", ""},
		{"headers", `intercept "headers" { set = { host = "a" } }`},
		{"uuid", `intercept "headers" { set = { id = uuid() } }`},
		{"filter", `intercept "filter" { keep = !strcontains(event.body, "DEBUG") }`},
		{"extract", `intercept "extract" { regex = "user=(?P<user>\\w+)" }`},
		{"json", `intercept "json" { fields = { level = "level" } }`},
		{"replace", "intercept \"replace\" {\n regex = \"user=\\\\w+\"\n with = \"user=*\"\n}"},
		{"timestamp", `intercept "timestamp" { format = "%F %T" }`},
		{"route", "route {\n when = strcontains(event.body, \"ERROR\")\n channels = [channel.c]\n}"},
	} {
		b.Run(c[0], func(b *testing.B) {
			pipeline, report := load(b, c[1], &flood{b.N})
			if pipeline == nil {
				b.Fatal(report)
			}
			b.ReportAllocs()
			if err := pipeline.Run(b.Context(), pipelines.Options{Once: true, Log: slog.New(slog.DiscardHandler)}); err != nil {
				b.Fatal(err)
			}
		})
	}
}
