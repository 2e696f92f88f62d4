package http

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

// Preview takes the sample for the body of a request from this host. A name such as a.json or a.ndjson
// stands for the Content-Type.
func (s *settings) Preview(ctx context.Context, env component.Env, sample component.Sample, out component.Emitter) error {
	body := &body{room: semaphore.NewWeighted(int64(s.MaxRequestSize)), maxBytes: int64(s.MaxRequestSize), from: sample.File}
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	in := input{data: data, peer: lines.SamplePeer, path: "/"}
	in.isJSON, _ = describe(s.Format, map[string]string{
		".json": "application/json", ".jsonl": "application/jsonl", ".ndjson": "application/x-ndjson",
	}[strings.ToLower(filepath.Ext(sample.Path))], data)
	b, letters, no := newParser(s.FileSettings, env).parse(ctx, in)
	defer letters.release()
	if no != nil {
		return no
	}
	return errors.Join(out.Emit(ctx, b, func() {}), letters.store(ctx, env.DeadLetters))
}
