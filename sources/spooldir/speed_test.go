package spooldir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

type discard struct{}

func (discard) Emit(_ context.Context, b *event.Batch, commit func()) error {
	b.Release()
	commit()
	return nil
}

func BenchmarkSingleRun(b *testing.B) {
	for _, size := range []struct{ files, lines int }{{1, 500_000}, {10_000, 10}} {
		b.Run(fmt.Sprintf("%dFilesOf%dLines", size.files, size.lines), func(b *testing.B) {
			_, content := numbered("line", size.lines)
			b.SetBytes(int64(size.files * len(content)))
			for b.Loop() {
				b.StopTimer()
				source := benchSource(b, size.files, []byte(content))
				b.StartTimer()
				if err := errors.Join(source.Run(b.Context(), discard{}), source.Close()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func benchSource(b *testing.B, files int, content []byte) component.Source {
	s, env, old := defaults(), new(sourcetest.Pipeline).Env(), time.Now().Add(-time.Hour)
	s.Dir, s.Charset = component.Path(b.TempDir()), "GBK"
	env.Once, env.StateDir = true, filepath.Join(b.TempDir(), "sources", "spooldir", "bench")
	for i := range files {
		path := filepath.Join(string(s.Dir), fmt.Sprint(i))
		if err := errors.Join(os.WriteFile(path, content, 0o600), os.Chtimes(path, old, old)); err != nil {
			b.Fatal(err)
		}
	}
	source, err := s.Open(env)
	if err != nil {
		b.Fatal(err)
	}
	return source
}
