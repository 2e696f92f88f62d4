package expr_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

type settings struct {
	Text  component.Text            `hcl:"text"`
	Int   component.Int             `hcl:"int" min:"0" max:"9"`
	Bool  component.Bool            `hcl:"bool"`
	Path  component.PathText        `hcl:"path"`
	Texts map[string]component.Text `hcl:"texts"`
	Plain string                    `hcl:"plain"`
	Regex string                    `hcl:"regex"`
}

const locals = `locals {
  app    = lower(event.headers.app)
  teams  = { shop = { topic = "sales", levels = ["WARN", "ERROR"] }, pay = { topic = "money", levels = ["ERROR"] } }
  common = { app = local.app, env = "prod", none = null }
  root   = "/archive"
}
`

func decode(t testing.TB, attributes string) (s settings, problems string) {
	t.Helper()
	return decodeFile(t, locals+"block {\n"+attributes+"\n}\n")
}

func decodeFile(t testing.TB, text string) (s settings, report string) {
	path := filepath.Join(t.TempDir(), "p.hcl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var problems hclconfig.Problems
	if body, _ := hclconfig.Parse([]string{path}, &problems); body != nil {
		hclconfig.NewScope(body.Blocks[:1], nil, &problems).Decode(body.Blocks[1], &s)
	}
	return s, strings.ReplaceAll(problems.String(), path, "p.hcl")
}

func compile(t testing.TB, attributes string) settings {
	t.Helper()
	s, problems := decode(t, attributes)
	if problems != "" {
		t.Fatal(problems)
	}
	return s
}

var sampleTime = time.Date(2026, 3, 7, 23, 47, 5, 123e6, time.UTC)

// sample has the shared header app, and level and code of each event's own.
func sample(bodies ...string) *event.Batch {
	b := event.New("stream")
	b.SetHeader(event.Header{Name: "app", Value: "Shop"})
	for i, body := range bodies {
		b.Append([]byte(body), sampleTime, event.Range{Begin: int64(i) * 100, End: int64(i+1) * 100},
			event.Header{Name: "level", Value: "WARN"}, event.Header{Name: "code", Value: "503"})
	}
	return b
}

func TestValues(t *testing.T) {
	const body = "name=张三, age=41 \xff"
	for expression, want := range map[string]string{
		`event.body`: body,
		`"logs-${event.headers.app}-${event.headers.nope}"`:     "logs-Shop-",
		`"${upper("${local.app}-${event.headers.code}")}/${1}"`: "SHOP-503/1",
		`event.headers["offset"]`:                               "0",
		`event.headers[lower("LEVEL${event.headers.nope}")]`:    "WARN",
		`event.time`: "2026-03-07T23:47:05.123Z",
		`"%{ if event.headers.level == "WARN" }w%{ else }x%{ endif }"`:                                                                "w",
		`strcontains(event.body, "nom") ? 0 : strcontains(event.body, "age") ? 1 : 2`:                                                 "1",
		`event.headers.code >= 500 && event.headers.code < 600`:                                                                       "true",
		`event.headers.nope != "" && event.headers.nope > 1`:                                                                          "false",
		`!startswith(event.body, "name") || endswith(event.headers.app, "op")`:                                                        "true",
		`(event.headers.code - 3) / 8 * -2 + event.headers.code % 10`:                                                                 "-122",
		`"${event.headers.code / 2} ${floor(event.headers.code / 2)} ${ceil(abs(-event.headers.code) / 2)}"`:                          "251.5 251 252",
		`"${min(event.headers.code, 7, 9)} ${max(event.headers.code, 7)}"`:                                                            "7 503",
		`tonumber(event.headers.code) == 503`:                                                                                         "true",
		`upper(event.body)`:                                                                                                           "NAME=张三, AGE=41 \xff",
		`trim(event.headers.app, "Sp")`:                                                                                               "ho",
		`trimsuffix(trimprefix(trimspace(" ${event.headers.level}\n"), "W"), "N")`:                                                    "AR",
		`chomp("${event.headers.app}\r\n")`:                                                                                           "Shop",
		`"${substr(event.body, 5, 2)}|${substr(event.body, -4, 2)}|${substr(event.headers.app, 2, -1)}|${substr(event.body, 99, 1)}"`: "张三|41|op|",
		`replace(event.body, "=", ": ")`:                                                                                              "name: 张三, age: 41 \xff",
		`replace(event.headers.app, event.headers.nope, "x")`:                                                                         "Shop",
		`"${length(event.body)} ${strlen(event.body)} ${bytelen(event.body)}"`:                                                        "17 17 21",
		`split(", ", event.body)[0]`:                                                                                                  "name=张三",
		`element(split("=", event.body), -1)`:                                                                                         "41 \xff",
		`length(split("=", event.body))`:                                                                                              "3",
		`matches("age=\\d+", event.body)`:                                                                                             "true",
		`regex("\\d+", event.body)`:                                                                                                   "41",
		`regex("(\\w+)=(\\d+)", event.body)[1]`:                                                                                       "41",
		`regex("name=(?P<who>[^,]+)", event.body).who`:                                                                                "张三",
		`can(regex("x(y)", event.body))`:                                                                                              "false",
		`try(regex("x(y)", event.body)[0], tonumber(event.body), "none")`:                                                             "none",
		`regex_replace(event.body, "(\\w+)=[^ ,]+", "$${1}_")`:                                                                        "name_, age_ \xff",
		`local.teams[local.app].topic`:                                                                                                "sales",
		`contains(local.teams[local.app].levels, event.headers.level)`:                                                                "true",
		`contains(keys(local.teams), event.headers.app)`:                                                                              "false",
		`contains([event.headers.level, "x"], "WARN")`:                                                                                "true",
		`lookup({ WARN = 1, ERROR = 2 }, event.headers.level, 0)`:                                                                     "1",
		`lookup({ ERROR = 2 }, event.headers.level, local.app)`:                                                                       "shop",
		`lookup(event.headers, "nope", "dflt")`:                                                                                       "dflt",
		`["a", "b", "c"][event.headers.code % 3]`:                                                                                     "c",
		`join("-", [local.common.app, event.headers.code])`:                                                                           "shop-503",
		`coalesce(event.headers.nope, null, event.headers.level)`:                                                                     "WARN",
		`lookup({}, event.body, null) == null`:                                                                                        "true",
		`hash("123456789${event.headers.nope}")`:                                                                                      fmt.Sprint(0xCBF43926 & 0x7fffffff),
		`strftime("%Y/%m/%d %H%%", event.time, "Asia/Shanghai")`:                                                                      "2026/03/08 07%",
		`strftime("%H:%M", timefloor(event.time, "10m"), "-01:00")`:                                                                   "22:40",
		`unixmilli(event.time)`:                                                                                                       "1772927225123",
		`weighted([0, 5, 0]) + random(1)`:                                                                                             "1",
	} {
		got, err := compile(t, "text = "+expression).Text.Append([]byte(">"), sample(body), 0)
		if err != nil || string(got) != ">"+want {
			t.Errorf("%s gave %q, %v; want %q", expression, got[1:], err, want)
		}
	}
}

func TestAFunctionGivesTheSameAtTheStartAsForAnEvent(t *testing.T) {
	for call, want := range map[string]string{
		`coalesce(null, EMPTY, "logs")`: "logs", `coalesce(null, EMPTY)`: "", `length("张三${EMPTY}")`: "2", `length([EMPTY])`: "1",
		`bytelen("张三${EMPTY}")`: "6", `hash("123456789${EMPTY}")`: "1274296614",
		`try(regex("x", EMPTY), "none")`: "none", `can(regex("x", EMPTY))`: "false",
	} {
		s := compile(t, "plain = "+strings.ReplaceAll(call, "EMPTY", `env("UNSET_HERE", "")`)+"\ntext = "+strings.ReplaceAll(call, "EMPTY", "event.body"))
		if got, err := s.Text.Append(nil, sample(""), 0); s.Plain != want || string(got) != want || err != nil {
			t.Errorf("%s gave %q at the start, and %q, %v for an event; want %q", call, s.Plain, got, err, want)
		}
	}
}

func TestAPatternEndsBeforeTheLineEndOfItsHeredocOrFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pattern")
	if err := os.WriteFile(file, []byte("\\d+$\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for written, want := range map[string]string{
		"<<EOT\n\\d+$\nEOT": `\d+$`, "<<-EOT\n  \\d+$\n  EOT": `\d+$`, fmt.Sprintf("file(%q)", file): `\d+$`, `"\n"`: "\n",
	} {
		text := "locals {\np = { a = " + written + "\n}\n}\nblock {\nregex = local.p.a\nbool = matches(local.p.a, event.body)\nplain = <<EOT\nx\nEOT\n}\n"
		s, problems := decodeFile(t, strings.ReplaceAll(text, "\n", "\r\n"))
		if problems != "" {
			t.Fatal(problems)
		}
		if matches, _ := s.Bool.Value(sample("a\nb 12"), 0); s.Regex != want || !matches || s.Plain != "x\n" {
			t.Errorf("%s gave the pattern %q and the match %v, and a plain heredoc %q", written, s.Regex, matches, s.Plain)
		}
	}
}

// U+F900 is a compatibility ideograph, which normalisation turns into U+8C48.
func TestNothingIsNormalised(t *testing.T) {
	for _, expression := range []string{
		"event.body == \"\uF900\"", `event.body == "\uF900"`, "\"${event.body}\uF900\" == \"\uF900\uF900\"",
		"contains([\"\uF900\"], event.body)", "lookup({ \"\uF900\" = true, \"\u8C48\" = false }, event.body, false)",
	} {
		s, b := compile(t, "bool = "+expression), sample("\uF900", "\u8C48")
		written, _ := s.Bool.Value(b, 0)
		normalised, _ := s.Bool.Value(b, 1)
		if !written || normalised {
			t.Errorf("%+q: %v for the character written, %v for its normal form", expression, written, normalised)
		}
	}
}

func TestFailuresNameTheirPlaceAndNoData(t *testing.T) {
	for expression, want := range map[string]string{
		`tonumber(event.body)`:                              "8:17: the text is not a number",
		`tonumber("NaN${event.headers.nope}")`:              "the text is not a number",
		`tonumber("9007199254740993${event.headers.nope}")`: "too large to be exact",
		`1 / (event.headers.code - 503)`:                    "division by zero",
		`1 % (event.headers.code - 503)`:                    "division by zero",
		`local.teams[event.body].topic`:                     "no such key",
		`["a"][event.headers.code]`:                         "no such key or index",
		`split(",", event.body)[1]`:                         "too few fields",
		`regex("x", event.body)`:                            "does not match",
		`coalesce(tonumber(event.body), 1)`:                 "not a number",
		`substr(event.body, event.headers.code / 2, 1)`:     "a whole number is needed",
	} {
		got, err := compile(t, "text = "+expression).Text.Append([]byte(">"), sample("secret"), 0)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || string(got) != ">" {
			t.Errorf("%s gave %q, %v; want the error %q", expression, got, err, want)
		}
	}
}

func TestATextCannotGrowWithoutBound(t *testing.T) {
	_, err := compile(t, `text = replace(event.body, "a", event.body)`).Text.Append(nil, sample(strings.Repeat("a", 1<<20)), 0)
	if err == nil || !strings.Contains(err.Error(), "longer than 64MiB") {
		t.Errorf("got %v", err)
	}
}

func TestIntegersKeepTheirBoundsAndMayBeNull(t *testing.T) {
	s, b := compile(t, `int = event.body == "" ? null : event.body`), sample("9", "10", "-1", "")
	for i, want := range []string{"9 <nil>", "at most 9", "at least 0", component.ErrNull.Error()} {
		if n, err := s.Int.Value(b, i); !strings.Contains(fmt.Sprint(n, " ", err), want) || errors.Is(err, component.ErrNull) != (i == 3) {
			t.Errorf("%q gave %d, %v; want %s", b.Body(i), n, err, want)
		}
	}
}

func TestWhatDoesNotCompileIsRefusedWithItsPlace(t *testing.T) {
	for attribute, want := range map[string]string{
		`text = event.boddy`:                               `8:8: error: unknown part of the event "boddy"; did you mean "body"?`,
		`text = evnt.body`:                                 `did you mean "event"?`,
		`text = event`:                                     "name a part of the event",
		`text = event.headers`:                             "text is needed here, not a map",
		`text = event.body.level`:                          "a list or a map is needed here, not text",
		`text = lowr(event.body)`:                          `unknown function "lowr"; did you mean "lower"?`,
		`text = lower(event.body, 1)`:                      "call it as lower(text)",
		`text = strftime("%Y")`:                            "call it as strftime(format, time, [zone])",
		`text = file(event.body)`:                          "file is worked out once",
		`text = event.body + event.body`:                   "join text in a template",
		`text = [for x in [1] : event.body][0]`:            "for and splat expressions",
		`text = regex("(?=x)", event.body)`:                "no look-around",
		`text = regex(event.body, "x")`:                    "must be fixed text",
		`text = regex("(?P<a>x)", event.body).b`:           `unknown key "b"`,
		`text = regex_replace(event.body, "(a)", "$1x")`:   `no group "1x"`,
		`text = strftime("%Y-%Q", event.time)`:             `doesn't know, at "%Q"`,
		`text = strftime("%Y", event.time, "Mars")`:        "unknown time zone",
		`text = strftime(event.time, "%Y")`:                "the format comes first",
		`text = local.ap`:                                  `did you mean "app"?`,
		`text = weighted([0])`:                             "at least one weight",
		`text = random(0)`:                                 "a whole number from 1",
		`bool = event.headers.code == 500`:                 "8:30: error: text never equals a number",
		`bool = contains([500], event.headers.code)`:       "text never equals a number",
		`bool = event.headers.code == null`:                `a missing one is ""`,
		`bool = event.headers.code`:                        "true or false is needed here, not text",
		`bool = contains(event.body, "x")`:                 "strcontains looks in text",
		`int = 10`:                                         "int: it must be at most 9",
		`int = "x"`:                                        "a number is needed here, not text",
		`texts = { a = event.body, a = "x" }`:              `the key "a" is given twice`,
		`texts = { (event.body) = "x" }`:                   "a key must be fixed text",
		`texts = "x"`:                                      "a map with fixed keys",
		`plain = "a${local.app}"`:                          "8:13: error: this is worked out for each event",
		`text = strftime("yyyy-MM-dd", event.time)`:        "the format has no directive",
		`text = regex_replace(event.body, "(a)", "${1}x")`: "write $${1}",
		`plain = "${2}"`:                                   "write $${2}",
		`text = "logs-${app}"`:                             "write event.headers.app, local.app",
		`text = "logs-%{app}"`:                             "A header is ${event.headers.NAME}",
		`text = jsondecode(event.body).a`:                  `intercept "json" makes`,
		`path = "~/logs/${event.body}"`:                    "no shell expands ~",
		`plain = uuid()`:                                   "this is worked out for each event",
	} {
		if _, problems := decode(t, attribute); !strings.Contains(problems, want) || strings.Count(problems, "error:") != 1 {
			t.Errorf("%s gave\n%swant one error: %s", attribute, problems, want)
		}
	}
}

func TestLocalsThatLoopOrExplodeAreRefusedOnce(t *testing.T) {
	doubling := "l0 = event.body\n"
	for i := range 40 {
		doubling += fmt.Sprintf("l%d = [local.l%d, local.l%d, local.l%d, local.l%d]\n", i+1, i, i, i, i)
	}
	for body, want := range map[string]string{
		"l40 = \"${event.body}${local.b}\"\nb = local.l40": "depends on itself",
		"l40 = event.nope": "unknown part of the event",
		doubling:           "more than 200000 parts",
	} {
		_, problems := decodeFile(t, "locals {\n"+body+"\n}\nblock {\ntext = local.l40\nbool = local.l40\n}\n")
		if !strings.Contains(problems, want) || strings.Count(problems, "error:") != 1 {
			t.Errorf("got\n%swant one error: %s", problems, want)
		}
	}
}

func TestAnExpressionKnowsWhenItVaries(t *testing.T) {
	b := sample("a", "b")
	for expression, want := range map[string]string{
		`"x${hash("a") % 1}"`: "constant", `local.teams.shop.topic`: "constant",
		`env("UNSET_HERE", "") == "" ? "a" : "${env("UNSET_HERE")}${event.body}"`: "constant",
		`local.app`: "per batch", `event.headers.nope`: "per batch", `strftime("%F", event.time)`: "per batch",
		`event.headers.level`: "per event", `event.headers.offset`: "per event", `event.body`: "per event", `uuid()`: "per event",
		`unixmilli(now())`: "per event",
	} {
		text, got := compile(t, "text = "+expression).Text, "per batch"
		if _, constant := text.Constant(); constant {
			got = "constant"
		} else if text.Varies(b) {
			got = "per event"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", expression, got, want)
		}
	}
	b.Append(nil, sampleTime.Add(1), event.Range{})
	if !compile(t, "text = event.time").Text.Varies(b) {
		t.Error("events with different times count as equal")
	}
	texts := compile(t, `texts = local.common`).Texts
	if _, constant := texts["env"].Constant(); !constant || len(texts) != 2 {
		t.Errorf("a map's values don't stand alone: %v", texts)
	}
}

func TestAPathEscapesWhatComesFromTheEvent(t *testing.T) {
	escape := func(dst, untrusted []byte) []byte { return fmt.Appendf(dst, "<%s>", untrusted) }
	for expression, want := range map[string]string{
		`"/a/b/c.log"`: "/a/b c.log",
		`"${local.root}/x-${event.body}/${strftime("%Y/%m", event.time, "UTC")}/${event.headers.nope}.log"`: "/archive x-<../b>/2026/03/<>.log",
		`event.body == "" ? "/a/b/one" : "/a/bc/${local.app}"`:                                              "/a bc/<shop>",
		`"/a/${lookup({ WARN = "w/x" }, event.headers.level, event.body)}/${lookup({}, "k", event.body)}"`:  "/a w/x/<../b>",
		`"/a/${lower("B/${event.body}")}/${event.headers.code % 2}"`:                                        "/a <b/../b>/1",
		`strftime("/a/%Y/f", event.time, "UTC")`:                                                            "/a 2026/f",
	} {
		path := compile(t, "path = "+expression).Path
		rest, err := path.Append(nil, sample("../b"), 0, escape)
		if got := path.Dir() + " " + string(rest); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", expression, got, err, want)
		}
	}
	if dir := compile(t, `path = "out/${event.body}"`).Path.Dir(); !filepath.IsAbs(dir) || filepath.Base(dir) != "out" {
		t.Errorf("a relative folder became %q", dir)
	}
}

func TestChance(t *testing.T) {
	s, b := compile(t, "int = weighted([70, 0, 30])\ntext = uuid()"), sample("")
	version4 := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	var drawn [3]int
	seen := map[string]bool{}
	for range 10_000 {
		n, _ := s.Int.Value(b, 0)
		drawn[n]++
		id, _ := s.Text.Append(nil, b, 0)
		if !version4.Match(id) || seen[string(id)] {
			t.Fatalf("%s is malformed or repeated", id)
		}
		seen[string(id)] = true
	}
	if drawn[0] < 6600 || drawn[0] > 7400 || drawn[1] != 0 { // more than eight standard deviations
		t.Errorf("weights 70, 0, 30 gave %v", drawn)
	}
}

func BenchmarkExpression(b *testing.B) {
	line := "2026-03-07 23:47:05.123 INFO [worker-7] c.e.OrderService - user=u1234 " + strings.Repeat("x", 130)
	for name, expression := range map[string]string{
		"header":      `event.headers.level`,
		"template":    `"logs-${local.app}-${event.headers.level}"`,
		"strcontains": `strcontains(event.body, "DEBUG") ? 0 : 1`,
		"substr":      `substr(event.body, 64, 5)`,
		"hash":        `hash(event.body) % 12`,
		"lookup":      `local.teams[local.app].topic`,
		"strftime":    `strftime("%Y/%m/%d", event.time)`,
		"uuid":        `uuid()`,
		"matches":     `matches("user=u\\d+", event.body)`,
		"regex":       `regex("user=(\\w+)", event.body)[0]`,
	} {
		b.Run(name, func(b *testing.B) {
			text, batch := compile(b, "text = "+expression).Text, sample(line)
			var dst []byte
			b.ReportAllocs()
			for b.Loop() {
				dst, _ = text.Append(dst[:0], batch, 0)
			}
		})
	}
}
