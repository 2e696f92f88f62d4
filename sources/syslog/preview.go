package syslog

import (
	"context"
	"errors"
	"io"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// Preview takes the sample for a TCP connection from this host.
func (s *settings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	src, err := s.newSource(env)
	if err != nil {
		return err
	}
	to := outlet.Open(ctx, 0, out, env)
	defer to.Close()
	take, buffer := src.Streams(to)(lines.SamplePeer), make([]byte, batchBytes)
	for err == nil && ctx.Err() == nil {
		var n int
		n, err = sample.File.Read(buffer)
		take(0, buffer[:n], err != nil)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
