package sinks_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/mangle"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/file"
	"github.com/millrace/millrace/sinks/internal/backlog"
	"github.com/millrace/millrace/sinks/kafka"
)

const journal = "unfinished.json"

// FuzzSinkRecovery damages a file sink's unfinished file and its list of them, and a Kafka sink's owner and
// waiting events. A sink must start or name the file at fault, and what is read must be what was written.
func FuzzSinkRecovery(f *testing.F) {
	state := mangle.TempDir(f)
	toFile := componenttest.Sink(f, file.Type(), `path = "unused/app.log"`)
	toKafka := componenttest.Sink(f, kafka.Type(), "brokers = [\"127.0.0.1:1\"]\ntopic = \"logs\"\ndelivery = \"exactly_once\"")
	mangle.Read(f, "file/testdata/v1").Write(f, state)
	if _, err := toKafka.Open(envIn(state)); err != nil {
		f.Fatal(err)
	}
	if _, err := backlog.Dir(filepath.Join(state, "waiting")).Add("logs", 1, "", componenttest.Batch("one", "two")); err != nil {
		f.Fatal(err)
	}
	files := mangle.Read(f, state)
	files.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte, reseal bool) {
		mangle.Watch(t)
		dir, edited := mangle.TempDir(t), files.Edit(script, reseal)
		edited.Write(t, dir)
		if _, err := toKafka.Open(envIn(dir)); err != nil && !strings.Contains(err.Error(), dir) {
			t.Fatalf("no file is named: %v", err)
		}
		waiting, err := backlog.Dir(filepath.Join(dir, "waiting")).List()
		must(t, err)
		for _, w := range waiting {
			if b, err := w.Read(); err == nil && !reseal && (b.Len() != 2 || string(b.Body(0))+string(b.Body(1)) != "onetwo") {
				t.Fatalf("%d other events wait", b.Len())
			}
		}

		pointJournalAt(t, dir)
		sink, err := toFile.Open(envIn(dir))
		if err != nil {
			if !strings.Contains(err.Error(), journal) || files.Intact(edited, journal) {
				t.Fatal(err)
			}
			return
		}
		ctx, stop := context.WithCancel(t.Context())
		stop()
		_ = sink.Run(ctx, noEvents{}) // it finishes the files that it can, and fails for the others
		if finished, _ := filepath.Glob(filepath.Join(dir, "archive/app*.gz")); len(finished) != 1 && len(script) == 0 {
			t.Fatalf("it has finished %q", finished)
		}
	})
}

// pointJournalAt keeps the sink within the test's folder.
func pointJournalAt(t *testing.T, dir string) {
	const placeholder = "/ARCHIVE"
	text, err := os.ReadFile(filepath.Join(dir, journal))
	if err != nil {
		return
	}
	type entry struct{ Folder string }
	var listed struct{ Files []entry }
	if json.Unmarshal(text, &listed) == nil && slices.ContainsFunc(listed.Files, func(e entry) bool { return e.Folder != placeholder }) {
		t.Skip("the list names another folder")
	}
	must(t, os.WriteFile(filepath.Join(dir, journal), bytes.ReplaceAll(text, []byte(placeholder), []byte(filepath.Join(dir, "archive"))), 0o600))
}

func envIn(dir string) component.Env {
	log := slog.New(slog.DiscardHandler)
	return component.Env{Name: "test", StateDir: dir, Log: log, Status: component.NewStatus(log)}
}

type noEvents struct{}

func (noEvents) Take(ctx context.Context) (component.Delivery, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (noEvents) Draining() <-chan struct{} { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
