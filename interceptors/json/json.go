// Package json is the interceptor that makes headers of the fields of a JSON object.
package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/millrace/millrace/interceptors/internal/input"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Type returns the "json" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:     "json",
		Settings: func() component.Opener[component.Interceptor] { return &settings{Policy: input.Pass()} },
	}
}

type settings struct {
	input.Settings
	input.Policy
	Fields map[string]string `hcl:"fields,required"`
}

var errNotObject = errors.New("the text is not a JSON object")

var jsonPath = regexp.MustCompile(`^\$?\.|\[\d+\]`)

// isObject does not ask gjson, whose own check has no limit on nesting.
func isObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

func (s *settings) Check(c component.Checker) {
	s.CheckFrom(c, isObject)
	if len(s.Fields) == 0 {
		c.Errorf("fields", `name a header and its field, as { level = "log.level" }`)
	}
	for _, header := range slices.Sorted(maps.Keys(s.Fields)) {
		if header == "" || s.Fields[header] == "" {
			c.Errorf("fields", "neither a header's name nor its field can be empty")
		} else if jsonPath.MatchString(s.Fields[header]) {
			c.Warnf("fields", `%q is read as plain keys, not as JSONPath; write "log.level" or "tags.0"`, s.Fields[header])
		}
	}
}

func (s *settings) Open(env component.Env) (component.Interceptor, error) {
	r := reader{settings: s, status: env.Status}
	for _, header := range slices.Sorted(maps.Keys(s.Fields)) {
		r.fields = append(r.fields, field{header, spellings(s.Fields[header])})
	}
	return r, nil
}

// spellings returns gjson's paths for a field: through nested objects, and as one key with dots in it,
// which is how some loggers write it.
func spellings(path string) []string {
	steps := strings.Split(path, ".")
	for i, step := range steps {
		steps[i] = gjson.Escape(step)
	}
	return slices.Compact([]string{strings.Join(steps, "."), gjson.Escape(path)})
}

type reader struct {
	*settings
	fields []field
	status *component.Status
}

type field struct {
	header string
	paths  []string
}

func (r reader) Intercept(b *event.Batch, edits *event.Edits) {
	var value []byte
	var invalid int64
	r.SetHeaders(b, edits, func(text []byte, set func(string, []byte)) error {
		if !isObject(text) {
			invalid++
			return r.Judge(errNotObject)
		}
		for _, f := range r.fields {
			if found, ok := f.find(text); ok {
				value = append(value[:0], found...)
				set(f.header, value)
			}
		}
		return nil
	})
	if invalid == 0 {
		return
	}
	if !r.Varies(b) { // the one text stood for all
		invalid = int64(b.Len())
	}
	r.status.Count("json_invalid_events", invalid)
}

// find returns a string without its quotes, and anything else but null as it is written.
func (f field) find(object []byte) (string, bool) {
	for _, path := range f.paths {
		switch found := gjson.GetBytes(object, path); found.Type {
		case gjson.Null:
		case gjson.String:
			return found.Str, true
		default:
			return found.Raw, true
		}
	}
	return "", false
}
