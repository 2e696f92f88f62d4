package listen

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
)

// logInterval keeps a trouble that comes with every message or connection from flooding the log.
const logInterval = 5 * time.Second

// Hushed returns env with a log that takes a few messages, and then one every few seconds. It is for
// code that logs once for each input, where senders can make any number of inputs.
func Hushed(env component.Env) component.Env {
	env.Log = slog.New(hushed{env.Log.Handler(), &rate.Sometimes{First: 5, Interval: logInterval}, new(atomic.Int64)})
	return env
}

type hushed struct {
	slog.Handler
	pace *rate.Sometimes
	// waiting counts the messages since the last that was logged.
	waiting *atomic.Int64
}

func (h hushed) Handle(ctx context.Context, record slog.Record) (err error) {
	h.waiting.Add(1)
	h.pace.Do(func() {
		if leftOut := h.waiting.Swap(0) - 1; leftOut > 0 {
			record = record.Clone()
			record.AddAttrs(slog.Int64("earlier_not_logged", leftOut))
		}
		err = h.Handler.Handle(ctx, record)
	})
	return err
}
