// Package stdout is the sink that prints events, one to a line.
package stdout

import (
	"context"
	"fmt"
	"io"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/format"
	"github.com/millrace/millrace/sinks/internal/lot"
)

// Type returns the "stdout" sink type.
func Type() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:     "stdout",
		Settings: func() component.Opener[component.Sink] { return &settings{format.Settings{Format: format.Text}} },
	}
}

type settings struct{ format.Settings }

func (*settings) Check(component.Checker) {}

func (s *settings) Open(env component.Env) (component.Sink, error) {
	return sink{s.Settings, env.Stdout, env.Status}, nil
}

type sink struct {
	format format.Settings
	out    io.Writer
	status *component.Status
}

func (s sink) Run(ctx context.Context, in component.Intake) error {
	var lines []byte
	for ctx.Err() == nil {
		d, err := in.Take(ctx)
		if err != nil {
			return lot.UnlessStopped(ctx, err)
		}
		b := d.Batch()
		lines = lines[:0]
		for i := range b.Len() {
			lines = append(s.format.Append(lines, b, i), '\n')
		}
		if err := s.print(ctx, lines); err != nil {
			d.Return()
			return lot.UnlessStopped(ctx, fmt.Errorf("print events: %w", err))
		}
		s.status.Count("delivered_events", int64(b.Len()))
		d.Ack()
	}
	return nil
}

// print gives up when ctx ends, since a pipe that nobody reads blocks for ever.
func (s sink) print(ctx context.Context, lines []byte) error {
	written := make(chan error, 1)
	go func() {
		_, err := s.out.Write(lines)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
