package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/millrace/millrace/agent/cli"
	"github.com/millrace/millrace/pipelines/component"
)

// defaultSettings returns those of every component, by names such as "sink.kafka".
func defaultSettings() map[string]any {
	all, settings := cli.Components(), map[string]any{}
	addSettings(settings, "source", all.Sources)
	addSettings(settings, "intercept", all.Interceptors)
	addSettings(settings, "channel", all.Channels)
	addSettings(settings, "sink", all.Sinks)
	return settings
}

func addSettings[C any](settings map[string]any, kind string, types []component.Type[C]) {
	for _, each := range types {
		settings[kind+"."+each.Name] = each.Settings()
	}
}

// attribute is a setting as the code has it.
type attribute struct {
	value    reflect.Value
	required bool
	words    []string
}

// addAttributes adds the attributes of a block, and of those in it, by names such as "sink.http.tls.ca_file".
func addAttributes(attributes map[string]attribute, block string, settings reflect.Value) {
	for _, field := range reflect.VisibleFields(settings.Type()) {
		tag, ok := field.Tag.Lookup("hcl")
		if !ok {
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		if option != "block" {
			words := strings.FieldsFunc(field.Tag.Get("oneof"), func(r rune) bool { return r == ',' })
			attributes[block+"."+name] = attribute{settings.FieldByIndex(field.Index), option == "required", words}
			continue
		}
		nested := reflect.New(field.Type.Elem())
		if defaulted, ok := reflect.TypeAssert[interface{ SetDefaults() }](nested); ok {
			defaulted.SetDefaults()
		}
		addAttributes(attributes, block+"."+name, nested.Elem())
	}
}

// row is a setting as a page has it.
type row struct{ page, defaultCell, text string }

var (
	markedTable = regexp.MustCompile(`<!-- settings: (.+?) -->\n+\| attribute \| default \| meaning \|\n[-|]+\n((?:\|.*\n)*)`)
	tableRow    = regexp.MustCompile("^\\| `([^`]+)` \\|([^|]*)\\|")
	literalCell = regexp.MustCompile("^`([^`]+)`$")
)

// addRows adds the rows of each table that a comment such as <!-- settings: sink.file sink.http --> precedes.
func addRows(rows map[string][]row, page, text string) {
	for _, table := range markedTable.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(table[2]) {
			name, defaultCell := line, ""
			if cells := tableRow.FindStringSubmatch(line); cells != nil {
				name, defaultCell = cells[1], strings.TrimSpace(cells[2])
			}
			for block := range strings.FieldsSeq(table[1]) {
				rows[block+"."+name] = append(rows[block+"."+name], row{page, defaultCell, line})
			}
		}
	}
}

func differences(attributes map[string]attribute, rows map[string][]row) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if len(rows[name]) == 0 {
			found = append(found, name+" is in no table under a <!-- settings: ... --> comment")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		for _, r := range rows[name] {
			if a, ok := attributes[name]; !ok {
				found = append(found, fmt.Sprintf("%s has %s, which the code lacks", r.page, name))
			} else if problem := a.compare(r); problem != "" {
				found = append(found, fmt.Sprintf("%s: %s %s", r.page, name, problem))
			}
		}
	}
	return found
}

// compare allows a default in plain words only for a setting that the code leaves unset.
func (a attribute) compare(r row) (problem string) {
	for _, word := range a.words {
		if !strings.Contains(r.text, "`\""+word+"\"`") && !strings.Contains(r.text, "`"+word+"`") {
			return fmt.Sprintf("lacks the value %q", word)
		}
	}
	if a.required != (r.defaultCell == "required") {
		return fmt.Sprintf("has the default %s, but in the code required is %v", r.defaultCell, a.required)
	}
	agrees := a.value.IsZero() && a.value.Kind() != reflect.Bool
	if literal := literalCell.FindStringSubmatch(r.defaultCell); literal != nil {
		expression, problems := hclsyntax.ParseExpression([]byte(literal[1]), "", hcl.InitialPos)
		if problems.HasErrors() || len(expression.Variables()) == 0 { // else it stands for unset, as event.body does
			agrees = !problems.HasErrors() && holds(a.value, expression)
		}
	}
	if !agrees && !a.required {
		return fmt.Sprintf("has the default %s, but the code has %v", r.defaultCell, a.value)
	}
	return ""
}

// holds reads a literal by way of JSON, which like a pipeline file gives text to an UnmarshalText.
func holds(field reflect.Value, literal hcl.Expression) bool {
	value, problems := literal.Value(nil)
	text, err := json.Marshal(ctyjson.SimpleJSONValue{Value: value})
	if problems.HasErrors() || err != nil {
		return false
	}
	if duration, ok := reflect.TypeAssert[time.Duration](field); ok {
		written, err := time.ParseDuration(strings.Trim(string(text), `"`))
		return err == nil && written == duration
	}
	written := reflect.New(field.Type())
	empty := (string(text) == "[]" || string(text) == "{}") && field.IsZero()
	return empty || json.Unmarshal(text, written.Interface()) == nil && reflect.DeepEqual(written.Elem().Interface(), field.Interface())
}

func TestTheReferenceHasEverySettingWithItsDefault(t *testing.T) {
	attributes, rows := map[string]attribute{}, map[string][]row{}
	for name, settings := range defaultSettings() {
		addAttributes(attributes, name, reflect.ValueOf(settings).Elem())
	}
	addAttributes(attributes, "monitor", reflect.ValueOf(cli.Components().Monitor()).Elem())
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		addRows(rows, filepath.Base(page), strings.ReplaceAll(string(text), "\r\n", "\n"))
	}
	for _, difference := range differences(attributes, rows) {
		t.Error(difference)
	}
}

func TestTheReferenceCheckSeesEachKindOfDrift(t *testing.T) {
	settings := struct {
		Dir  string         `hcl:"dir,required"`
		Size component.Size `hcl:"size"`
		Mode string         `hcl:"mode" oneof:"a,b"`
	}{Size: 1024, Mode: "a"}
	attributes := map[string]attribute{}
	addAttributes(attributes, "sink.x", reflect.ValueOf(settings))
	const sound = "<!-- settings: sink.x -->\n| attribute | default | meaning |\n|---|---|---|\n" +
		"| `dir` | required | |\n| `size` | `\"1KiB\"` | |\n| `mode` | `\"a\"` | Or `\"b\"`. |\n"
	for old, changed := range map[string]string{
		"": "", "1KiB": "2KiB", "`\"1KiB\"`": "unset", "required": "unset", "Or `\"b\"`": "",
		"| `dir` | required | |\n": "", "| `dir`": "| `more` | | |\n| `dir`",
	} {
		rows := map[string][]row{}
		addRows(rows, "page", strings.Replace(sound, old, changed, 1))
		if found := differences(attributes, rows); len(found) != min(len(old), 1) {
			t.Errorf("with %q for %q, it found %q", changed, old, found)
		}
	}
}
