// Package extract is the interceptor that makes headers of a regular expression's named groups.
package extract

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/interceptors/internal/input"
	"github.com/millrace/millrace/internal/pattern"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Type returns the "extract" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:     "extract",
		Settings: func() component.Opener[component.Interceptor] { return &extract{Policy: input.Pass()} },
	}
}

type extract struct {
	input.Settings
	input.Policy
	Regex *pattern.Regexp `hcl:"regex,required"`
}

var errNoMatch = errors.New("the regex does not match")

func (e *extract) Check(c component.Checker) {
	if e.Regex == nil {
		return
	}
	e.CheckFrom(c, e.Regex.Match)
	if slices.Max(e.Regex.SubexpNames()) == "" {
		c.Errorf("regex", `only named groups become headers, and this has none; write one as (?P<level>\\w+)`)
	}
}

func (e *extract) Open(component.Env) (component.Interceptor, error) { return e, nil }

func (e *extract) Intercept(b *event.Batch, edits *event.Edits) {
	e.SetHeaders(b, edits, func(text []byte, set func(string, []byte)) error {
		bounds := e.Regex.FindSubmatchIndex(text)
		if bounds == nil {
			return e.Judge(errNoMatch)
		}
		for group, name := range e.Regex.SubexpNames() {
			if begin, end := bounds[2*group], bounds[2*group+1]; name != "" && begin >= 0 {
				set(name, text[begin:end])
			}
		}
		return nil
	})
}
