package lines

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// SamplePeer is the sender of a sample that stands for network input.
const SamplePeer = "127.0.0.1"

// PreviewFile emits text as the content of the file at path.
func (f *Format) PreviewFile(ctx context.Context, path string, text io.Reader, out component.Emitter) error {
	headers := []event.Header{{Name: "file", Value: path}, {Name: "basename", Value: filepath.Base(path)}}
	return f.Preview(ctx, Input{Stream: path, Place: path, Headers: headers}, text, out)
}

// Preview emits all of text. It sets in.Emit.
func (f *Format) Preview(ctx context.Context, in Input, text io.Reader, out component.Emitter) error {
	in.Emit = func(ctx context.Context, b *event.Batch, _ Position) error { return out.Emit(ctx, b, func() {}) }
	for r := f.NewReader(in); ; {
		if err := r.Fill(ctx, text); errors.Is(err, io.EOF) {
			return r.End(ctx)
		} else if err != nil {
			return err
		}
	}
}
