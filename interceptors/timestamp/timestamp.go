// Package timestamp is the interceptor that sets an event's time from its text.
package timestamp

import (
	"errors"
	"time"

	"github.com/millrace/millrace/interceptors/internal/input"
	"github.com/millrace/millrace/internal/timezone"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Type returns the "timestamp" interceptor type.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name: "timestamp",
		Settings: func() component.Opener[component.Interceptor] {
			return &settings{Policy: input.Pass(), TimeZone: timezone.Local()}
		},
	}
}

type settings struct {
	input.Settings
	input.Policy
	Format   format        `hcl:"format,required"`
	TimeZone timezone.Zone `hcl:"time_zone"`
}

var errNoTime = errors.New("the text holds no time in this format")

func (s *settings) Check(c component.Checker) {
	if s.Format.steps == nil { // it was refused
		return
	}
	s.CheckFrom(c, func(text []byte) bool {
		_, found := s.Format.find(text, s.TimeZone.Location, time.Now())
		return found
	})
}

func (s *settings) Open(env component.Env) (component.Interceptor, error) {
	return timestamp{s, env.Status}, nil
}

type timestamp struct {
	*settings
	status *component.Status
}

func (t timestamp) Intercept(b *event.Batch, edits *event.Edits) {
	var missing int64
	for i, text := range t.All(b, edits) {
		if at, found := t.Format.find(text, t.TimeZone.Location, b.Time(i)); found {
			edits.SetTime(i, at)
		} else if missing++; t.Judge(errNoTime) != nil {
			edits.Fail(i, errNoTime)
		}
	}
	if missing > 0 {
		t.status.Count("timestamp_missing_events", missing)
	}
}
