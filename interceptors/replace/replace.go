// Package replace is the interceptor that rewrites the matches of a regular expression in the body.
package replace

import (
	"regexp"

	"github.com/millrace/millrace/internal/pattern"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// maxBodyBytes is the largest max_event_size.
const maxBodyBytes = 32 << 20

// Type returns the "replace" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:     "replace",
		Settings: func() component.Opener[component.Interceptor] { return new(replace) },
	}
}

type replace struct {
	Regex *pattern.Regexp `hcl:"regex,required"`
	With  string          `hcl:"with,required"`
}

var sedGroup = regexp.MustCompile(`\\[1-9]`)

func (r *replace) Check(c component.Checker) {
	if r.Regex == nil {
		return
	}
	if r.Regex.String() == "" {
		c.Errorf("regex", "an empty pattern matches between all characters")
	}
	if r.Regex.NumSubexp() > 0 && sedGroup.MatchString(r.With) {
		c.Warnf("with", "a backslash is plain text here; a group is written $1")
	}
	if err := r.Regex.CheckReplacement(r.With); err != nil {
		c.Errorf("with", "%v", err)
	}
}

func (r *replace) Open(component.Env) (component.Interceptor, error) { return r, nil }

func (r *replace) Intercept(b *event.Batch, edits *event.Edits) {
	var scratch []byte
	with := []byte(r.With)
	for i := range b.Len() {
		body, replaced, err := r.Regex.AppendReplaced(scratch[:0], b.Body(i), with, maxBodyBytes)
		if scratch = body; err != nil {
			edits.Fail(i, err)
		} else if replaced {
			edits.SetBody(i, body)
		}
	}
}
