package lines

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Preview is component.Previewer for a source whose lines come from no file.
func (s *FileSettings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	f, err := NewFileFormat(*s, false, env)
	if err != nil {
		return err
	}
	return f.preview(ctx, Input{Place: sample.Path}, sample.File, out)
}

// PreviewFile emits text as the content of the file at path.
func (f *Format) PreviewFile(ctx context.Context, path string, text io.Reader, out component.Emitter) error {
	headers := []event.Header{{Name: "file", Value: path}, {Name: "basename", Value: filepath.Base(path)}}
	return f.preview(ctx, Input{Stream: path, Place: path, Headers: headers}, text, out)
}

func (f *Format) preview(ctx context.Context, in Input, text io.Reader, out component.Emitter) error {
	in.Emit = func(ctx context.Context, b *event.Batch, _ Position) error { return out.Emit(ctx, b, func() {}) }
	for r := f.NewReader(in); ; {
		if err := r.Fill(ctx, text); errors.Is(err, io.EOF) {
			return r.End(ctx)
		} else if err != nil {
			return err
		}
	}
}
