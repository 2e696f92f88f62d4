// Package headers is the interceptor that sets and removes headers.
package headers

import (
	"errors"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/pattern"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Type returns the "headers" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:     "headers",
		Settings: func() component.Opener[component.Interceptor] { return &settings{Overwrite: true} },
	}
}

type settings struct {
	Set         map[string]component.Text `hcl:"set"`
	Overwrite   bool                      `hcl:"overwrite"`
	Remove      []string                  `hcl:"remove"`
	RemoveRegex *pattern.Regexp           `hcl:"remove_regex"`
}

func (s *settings) removes() bool { return len(s.Remove) > 0 || s.RemoveRegex != nil }

func (s *settings) Check(c component.Checker) {
	if _, unnamed := s.Set[""]; unnamed {
		c.Errorf("set", "a header needs a name")
	}
	if slices.Contains(s.Remove, "offset") {
		c.Errorf("remove", "offset is the event's place in its input, and can't be removed; a sink's headers attribute says which are sent")
	}
}

func (s *settings) Open(component.Env) (component.Interceptor, error) {
	return headers{s, slices.Sorted(maps.Keys(s.Set))}, nil
}

type headers struct {
	*settings
	names []string // of Set
}

func (h headers) Intercept(b *event.Batch, edits *event.Edits) {
	if h.removes() {
		edits.RemoveHeaders(h.isRemoved)
	}
	for _, name := range h.names {
		h.set(b, edits, name)
	}
}

func (h headers) isRemoved(name string) bool {
	return slices.Contains(h.Remove, name) || h.RemoveRegex != nil && h.RemoveRegex.MatchString(name)
}

func (h headers) set(b *event.Batch, edits *event.Edits, name string) {
	text, preserve := h.Set[name], !h.Overwrite && !h.isRemoved(name)
	varies := text.Varies(b) || preserve && b.HeaderVaries(name)
	var value []byte
	var err error
	for i := range b.Len() {
		if preserve && has(b, i, name) {
			continue
		}
		if i == 0 || varies {
			value, err = text.Append(value[:0], b, i)
		}
		switch {
		case err == nil && !varies:
			edits.SetSharedHeader(name, value)
			return
		case err == nil:
			edits.SetHeader(i, name, value)
		case !errors.Is(err, component.ErrNull):
			edits.Fail(i, err)
		}
	}
}

func has(b *event.Batch, i int, name string) bool {
	_, found := b.Header(i, name)
	return found
}
