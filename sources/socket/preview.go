package socket

import (
	"context"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

// Preview reads the sample as one TCP connection's bytes.
func (s *settings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	format, err := lines.NewFileFormat(s.FileSettings, false, env)
	if err != nil {
		return err
	}
	return format.Preview(ctx, lines.Input{Place: sample.Path, Headers: headersOf(lines.SamplePeer)}, sample.File, out)
}
