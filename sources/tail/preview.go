package tail

import (
	"context"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

func (s *settings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	format, err := lines.NewFileFormat(s.FileSettings, s.Format == containerFormat, env)
	var text io.Reader = sample.File
	if err == nil && disk.IsArchive(sample.File.Name()) {
		text, err = gzip.NewReader(text)
	}
	if err != nil {
		return err
	}
	return format.PreviewFile(ctx, sample.Path, text, out)
}
