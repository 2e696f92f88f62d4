package spooldir

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// patience is how long a test waits before it fails.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// spool is a spool directory, a data directory and the settings for runs on them.
type spool struct {
	*settings
	t    *testing.T
	data string
	// age is the time of the last file that put wrote.
	age time.Time
	// ledger is set for exactly once.
	ledger *sourcetest.Ledger
}

func newSpool(t *testing.T) *spool {
	s := &spool{settings: defaults(), t: t, data: t.TempDir(), age: time.Now().Add(-48 * time.Hour)}
	s.Dir, s.Settle = component.Path(t.TempDir()), 0
	return s
}

func (s *spool) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *spool) path(name string) string { return filepath.Join(string(s.Dir), name) }
func (s *spool) stateDir() string        { return filepath.Join(s.data, "sources", "spooldir", "test") }
func (s *spool) cursorPath() string      { return filepath.Join(s.stateDir(), "cursor") }

// write writes a file in place.
func (s *spool) write(name, content string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(content), 0o644))
}

// put moves a whole file in. It is old, but younger than the one before.
func (s *spool) put(name, content string) {
	s.write(".new", content)
	s.age = s.age.Add(time.Second)
	s.must(os.Chtimes(s.path(".new"), s.age, s.age))
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.Rename(s.path(".new"), s.path(name)))
}

func (s *spool) append(name, content string) {
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	s.must(err)
	_, err = f.WriteString(content)
	s.must(errors.Join(err, f.Close()))
}

func (s *spool) read(name string) string {
	content, err := os.ReadFile(s.path(name))
	s.must(err)
	return string(content)
}

// names returns the paths of all but folders, in order.
func (s *spool) names() (names []string) {
	s.must(filepath.WalkDir(string(s.Dir), func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, strings.TrimPrefix(path, string(s.Dir)+"/"))
		}
		return err
	}))
	return names
}

func (s *spool) wantNames(want ...string) {
	s.t.Helper()
	if got := s.names(); !slices.Equal(got, want) {
		s.t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func (s *spool) waitForName(name string) {
	s.t.Helper()
	s.waitFor("the file "+name, func() bool { return slices.Contains(s.names(), name) })
}

func (s *spool) waitFor(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// saved returns the records of the cursor on disk.
func (s *spool) saved() []record {
	data, err := os.ReadFile(s.cursorPath())
	if err != nil {
		return nil
	}
	// Loading tidies the folder, which would disturb a save, so it gets a copy.
	env := new(sourcetest.Pipeline).Env()
	env.StateDir = s.t.TempDir()
	s.must(os.WriteFile(filepath.Join(env.StateDir, "cursor"), data, 0o600))
	copied := newCursor(env)
	records, _, err := copied.Load()
	if env.Status.Counters()["damaged_cursor_files"] > 0 {
		s.t.Fatalf("the cursor is damaged: %q", data)
	}
	s.must(err)
	return records
}

// run is one life of a source.
type run struct {
	sourcetest.Pipeline
	spool  *spool
	env    component.Env
	source *source
	// halt ends Run. stop does that and closes the source; kill does it without Close.
	halt  func()
	ended sync.Once
}

func (s *spool) open(once bool) (*run, error) {
	r := &run{spool: s}
	r.env = r.Env()
	r.env.StateDir, r.env.Once = s.stateDir(), once
	if s.ledger != nil {
		r.ExactlyOnce(&r.env, s.ledger)
	}
	settings := *s.settings
	opened, err := settings.Open(r.env)
	r.source, _ = opened.(*source)
	return r, err
}

// prepare opens a source that start will run.
func (s *spool) prepare(once bool) *run {
	r, err := s.open(once)
	s.must(err)
	return r
}

func (s *spool) start() *run { return s.prepare(false).start() }

// startHeld starts a run whose commits wait.
func (s *spool) startHeld() *run {
	r := s.prepare(false)
	r.Hold()
	return r.start()
}

func (r *run) start() *run {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.source.Run(ctx, r) }()
	r.halt = sync.OnceFunc(func() {
		cancel()
		r.spool.must(<-done)
	})
	r.spool.t.Cleanup(r.kill)
	return r
}

func (r *run) kill() { r.ended.Do(r.halt) }

func (r *run) stop() {
	r.ended.Do(func() {
		r.halt()
		r.spool.must(r.source.Close())
	})
}

// toEnd makes a single run, and returns the errors of Run and Close.
func (r *run) toEnd() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := r.source.Run(ctx, r)
	r.spool.must(ctx.Err())
	return errors.Join(err, r.source.Close())
}

// once makes a single run that must succeed.
func (s *spool) once() *run {
	s.t.Helper()
	r := s.prepare(true)
	s.must(r.toEnd())
	return r
}

func (r *run) bodies() []string          { return sourcetest.Bodies(r.Events()) }
func (r *run) counter(name string) int64 { return r.env.Status.Counters()[name] }

func (r *run) want(want ...string) {
	r.spool.t.Helper()
	if got := r.bodies(); !slices.Equal(got, want) {
		r.spool.t.Errorf("got %d events %.60q…, want %d %.60q…\n%s",
			len(got), got[:min(len(got), 12)], len(want), want[:min(len(want), 12)], r.Log())
	}
}

func (r *run) waitForBody(body string) {
	r.spool.t.Helper()
	r.spool.waitFor("the event "+body, func() bool { return slices.Contains(r.bodies(), body) })
}

func (r *run) waitForTrouble(text string) {
	r.spool.t.Helper()
	r.spool.waitFor("trouble with "+text, func() bool { return strings.Contains(fmt.Sprint(r.env.Status.Troubles()), text) })
}

func (r *run) waitForNoTrouble() {
	r.spool.t.Helper()
	r.spool.waitFor("troubles to end", func() bool { return len(r.env.Status.Troubles()) == 0 })
}

func (r *run) wantLog(text string, times int) {
	r.spool.t.Helper()
	if got := strings.Count(r.Log(), text); got != times {
		r.spool.t.Errorf("the log says %q %d times, want %d:\n%s", text, got, times, r.Log())
	}
}

// numbered returns lines of 100 bytes, and the content of a file of them.
func numbered(prefix string, count int) (lines []string, content string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("%s%0*d", prefix, 99-len(prefix), i))
	}
	return lines, strings.Join(lines, "\n") + "\n"
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(content)) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

// dropRoot makes permissions count for the rest of a test, which must not be parallel.
func dropRoot(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Seteuid(nobody); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := syscall.Seteuid(0); err != nil {
			t.Fatal(err)
		}
	})
}
