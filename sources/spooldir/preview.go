package spooldir

import (
	"context"
	"errors"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

func (s *settings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	format, formatErr := lines.NewFileFormat(s.FileSettings, false, env)
	info, statErr := sample.File.Stat()
	if err := errors.Join(formatErr, statErr); err != nil {
		return err
	}
	if !info.Mode().IsRegular() { // a pipe has no size
		return format.PreviewFile(ctx, sample.Path, sample.File, out)
	}
	packed, err := sniff(sample.File, info.Size())
	if err != nil {
		return err
	}
	return format.PreviewFile(ctx, sample.Path, newContent(sample.File, info.Size(), packed), out)
}
