package pipelines_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
)

// script plays the one source and the one sink of a pipeline.
type script struct {
	sourceErr error
	sink      func(context.Context, component.Env, component.Intake) error

	committed, committedAtClose bool
	log                         strings.Builder
}

type opener[C any] struct{ open func(component.Env) C }

func (*opener[C]) Check(component.Checker)             {}
func (o *opener[C]) Open(env component.Env) (C, error) { return o.open(env), nil }

func typeOf[C any](open func(component.Env) C) []component.Type[C] {
	return []component.Type[C]{{Name: "script", Settings: func() component.Opener[C] { return &opener[C]{open} }}}
}

type scriptedSource struct {
	*script
	once bool
}

func (s scriptedSource) Run(ctx context.Context, out component.Emitter) error {
	if out.Emit(ctx, componenttest.Batch("line"), func() { s.committed = true }) == nil && !s.once && s.sourceErr == nil {
		<-ctx.Done()
	}
	return s.sourceErr
}

func (s scriptedSource) Close() error {
	s.committedAtClose = s.committed
	return nil
}

type scriptedSink func(context.Context, component.Intake) error

func (s scriptedSink) Run(ctx context.Context, in component.Intake) error { return s(ctx, in) }

// run returns how long the pipeline ran, on the bubble's clock. It is told to stop after a minute.
func (s *script) run(t *testing.T, options pipelines.Options) (time.Duration, error) {
	path := filepath.Join(t.TempDir(), "pipeline.hcl")
	text := `
		source "script" "in" { channels = [channel.c] }
		channel "memory" "c" {}
		sink "script" "out" { channel = channel.c }`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	pipeline, report := pipelines.Load([]string{path}, pipelines.Components{
		Sources:  typeOf(func(env component.Env) component.Source { return scriptedSource{s, env.Once} }),
		Channels: []component.Type[component.Channel]{memory.Type()},
		Sinks: typeOf(func(env component.Env) component.Sink {
			return scriptedSink(func(ctx context.Context, in component.Intake) error { return s.sink(ctx, env, in) })
		}),
	})
	if pipeline == nil {
		t.Fatal(report)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	options.Log = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &s.log), nil))
	began := time.Now()
	err := pipeline.Run(ctx, options)
	return time.Since(began), err
}

// lateSink acknowledges three seconds after the sources have stopped.
func lateSink(ctx context.Context, _ component.Env, in component.Intake) error {
	d, err := in.Take(ctx)
	<-in.Draining()
	time.Sleep(3 * time.Second)
	d.Ack()
	return err
}

func failingSink(ctx context.Context, env component.Env, _ component.Intake) error {
	env.Status.Report("sending", errors.New("connection refused"))
	<-ctx.Done()
	return nil
}

func TestHowARunEnds(t *testing.T) {
	once := pipelines.Options{Once: true}
	for name, c := range map[string]struct {
		script    script
		options   pipelines.Options
		took      time.Duration
		err       string
		committed bool
	}{
		"a stop drains, then saves the cursor": {script: script{sink: lateSink}, took: 63 * time.Second, committed: true},
		"a stop waits only shutdown_timeout":   {script: script{sink: failingSink}, took: 70 * time.Second},
		"once ends when all is delivered":      {script: script{sink: lateSink}, options: once, took: 3 * time.Second, committed: true},
		"once that is stopped early fails": {
			script: script{sink: failingSink}, options: once, took: 70 * time.Second, err: "not everything was shipped",
		},
		"a timeout names what was failing": {
			script: script{sink: failingSink}, options: pipelines.Options{Once: true, Timeout: 7 * time.Second},
			took: 7 * time.Second, err: "timed out after 7s\nsink.out, sending: connection refused",
		},
		"a failed source still drains": {
			script: script{sink: lateSink, sourceErr: errors.New("broken")},
			took:   3 * time.Second, err: "source.in: broken", committed: true,
		},
		"a failed sink stops all at once": {
			script: script{sink: func(context.Context, component.Env, component.Intake) error { return errors.New("broken") }},
			err:    "sink.out: broken",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				took, err := c.script.run(t, c.options)
				if (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
					t.Errorf("got %v, want %q", err, c.err)
				}
				if took != c.took || c.script.committedAtClose != c.committed {
					t.Errorf("took %v, and committed is %v", took, c.script.committedAtClose)
				}
			})
		})
	}
}

func TestStuckComponentCannotHoldTheShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstick := make(chan struct{})
		s := script{sink: func(context.Context, component.Env, component.Intake) error { <-unstick; return nil }}
		took, err := s.run(t, pipelines.Options{})
		if took != 75*time.Second || err == nil || !strings.Contains(err.Error(), "still busy") {
			t.Errorf("took %v, and returned %v", took, err)
		}
		close(unstick)
		synctest.Wait()
	})
}

func TestOnlyAStopThatWasAskedForSpeaksOfASecondSignal(t *testing.T) {
	fenced := func(context.Context, component.Env, component.Intake) error { return errors.New("fenced") }
	for name, c := range map[string]struct {
		script *script
		asked  bool
	}{
		"a signal":        {&script{sink: lateSink}, true},
		"a failed source": {&script{sink: lateSink, sourceErr: errors.New("broken")}, false},
		"a failed sink":   {&script{sink: fenced}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := c.script.run(t, pipelines.Options{})
			if log := c.script.log.String(); (err == nil) != c.asked || strings.Contains(log, "second signal") != c.asked {
				t.Errorf("after %s: %v, and the log %s", name, err, log)
			}
		})
	}
}
