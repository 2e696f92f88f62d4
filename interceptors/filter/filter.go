// Package filter is the interceptor that drops events.
package filter

import (
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Type returns the "filter" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:     "filter",
		Settings: func() component.Opener[component.Interceptor] { return new(filter) },
	}
}

type filter struct {
	Keep component.Bool `hcl:"keep,required"`
}

func (f *filter) Check(c component.Checker) {
	if f.Keep == nil {
		return
	}
	if keeps, constant := f.Keep.Constant(); constant && !keeps {
		c.Warnf("keep", "this is false for every event, so all are dropped")
	}
}

func (f *filter) Open(component.Env) (component.Interceptor, error) { return f, nil }

func (f *filter) Intercept(b *event.Batch, edits *event.Edits) {
	var keep bool
	var err error
	varies := f.Keep.Varies(b)
	for i := range b.Len() {
		if i == 0 || varies {
			keep, err = f.Keep.Value(b, i)
		}
		if err != nil {
			edits.Fail(i, err)
		} else if !keep {
			edits.Drop(i)
		}
	}
}
