package sources_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/mangle"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
	"github.com/millrace/millrace/sources/kafka"
	"github.com/millrace/millrace/sources/spooldir"
	"github.com/millrace/millrace/sources/tail"
)

// FuzzCursorRecovery damages the cursors of a spooldir, a tail and a Kafka source, after their file has
// grown. A source must refuse a newer cursor, or else ship the new line, with or without the old ones.
func FuzzCursorRecovery(f *testing.F) {
	inbox, state := mangle.TempDir(f), mangle.TempDir(f)
	settings := map[string]component.Opener[component.Source]{
		"spooldir": componenttest.Source(f, spooldir.Type(), fmt.Sprintf("dir = %q\nwhen_done = \"keep\"\nsettle = \"0s\"", inbox)),
		"tail":     componenttest.Source(f, tail.Type(), fmt.Sprintf("paths = [%q]", inbox+"/*")),
		"kafka":    componenttest.Source(f, kafka.Type(), "brokers = [\"127.0.0.1:1\"]\ntopics = [\"logs\"]\ngroup = \"g\""),
	}
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(inbox, "app.log"), []byte(text), 0o600); err != nil {
			f.Fatal(err)
		}
	}
	write("one\ntwo\n")
	for _, kind := range []string{"spooldir", "tail"} {
		if got, err := shipOnce(f, settings[kind], state, kind); err != nil || len(got) != 2 {
			f.Fatalf("%s ships %q, %v", kind, got, err)
		}
	}
	write("one\ntwo\nthree\n")
	mangle.Read(f, "kafka/testdata/v1").Write(f, filepath.Join(state, "sources/kafka/in"))
	files := mangle.Read(f, state)
	files.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte, reseal bool) {
		mangle.Watch(t)
		dir, edited := mangle.TempDir(t), files.Edit(script, reseal)
		edited.Write(t, dir)
		for _, file := range edited {
			if bytes.Count(file.Data, []byte(`"/`)) != bytes.Count(file.Data, []byte(`"`+inbox+"/")) || bytes.Contains(file.Data, []byte("..")) {
				t.Skip("a cursor names a file outside the test's folder")
			}
		}
		for _, file := range files {
			if len(script) > 0 && files.Intact(edited, file.Path) {
				continue
			}
			kind := strings.Split(file.Path, "/")[1]
			switch got, err := shipOnce(t, settings[kind], dir, kind); {
			case err != nil && !strings.Contains(err.Error(), "newer release"):
				t.Fatalf("%s: %v", kind, err)
			case err == nil && !reseal && kind != "kafka" && !slices.Equal(got, []string{"three"}) && !slices.Equal(got, []string{"one", "two", "three"}):
				t.Fatalf("%s ships %q", kind, got)
			}
		}
	})
}

// shipOnce only opens a Kafka source, whose cursor does not say where to read.
func shipOnce(t testing.TB, settings component.Opener[component.Source], dataDir, kind string) ([]string, error) {
	out := new(sourcetest.Pipeline)
	env := out.Env()
	env.StateDir, env.Once = filepath.Join(dataDir, "sources", kind, "in"), true
	out.ExactlyOnce(&env, new(sourcetest.Ledger))
	source, err := settings.Open(env)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if kind != "kafka" {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err = source.Run(ctx, out); ctx.Err() != nil {
			t.Fatalf("%s never finishes: %s", kind, out.Log())
		}
	}
	return sourcetest.Bodies(out.Events()), err
}
