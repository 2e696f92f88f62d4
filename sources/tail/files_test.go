package tail

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRotatedNamesLeadBackToTheirFamily(t *testing.T) {
	for name, want := range map[string]string{
		"app.log.1": "app.log", "app.log.12.gz": "app.log", "app.log-20260102": "app.log", "app.log.2026-01-02_15": "app.log",
		"app.1.log": "app.log", "app-2026-01-02T03-04-05.678.log.GZ": "app.log", "app-2026-01-02.3.log": "app.log",
		"app-1.log.gz": "app.log", "app-12-25-2026-1.log": "app.log", "app.log.21-Dec-2026": "app.log", "app.log-1": "app.log",
		"worker-2.log.1.gz": "worker-2.log", "worker.8080.log": "worker.8080.log",
		"syslog.old": "syslog", "0.log.20260102-030405": "0.log",
		"worker-2.log": "worker-2.log", "node_1": "node_1", "0.log": "0.log", "app.log.lock": "app.log.lock",
	} {
		if got := familyOf("/d/" + name); got != "/d/"+want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestGlobsReachLaterFoldersAndLinksButNothingTwice(t *testing.T) {
	r := newRig(t, "**/*.log")
	r.settings.Paths = append(r.settings.Paths, component.Path(r.path("../data/**")), component.Path(r.path("[x]/*.txt")))
	r.settings.Ignore = []string{"skip*", "**/private/*.log"}
	r.start()
	must(t, r.cursor.Save(r.records()))
	for _, name := range []string{"a.log", "deep/er/中 文.log", "\xff.log", "../outside/c.log", "[x]/d.txt"} {
		r.append(name, "yes\n")
	}
	for _, name := range []string{"skip.log", "skipped/a.log", "deep/private/a.log", "a.txt"} {
		r.append(name, "no\n")
	}
	must(t, os.Symlink("../outside", r.path("linked")))
	must(t, os.Symlink("..", r.path("deep/loop")))
	must(t, os.Symlink("nowhere", r.path("broken.log")))
	must(t, os.Link(r.path("a.log"), r.path("hard.log")))
	must(t, unix.Mkfifo(r.path("fifo.log"), 0o600))
	r.catchUp()
	r.restart()
	r.expect(strings.Repeat("yes\n", 5))
	if troubles := r.env.Status.Troubles(); len(troubles) > 0 {
		t.Errorf("troubles: %v", troubles)
	}
}

func TestFileThatNoGlobAsksForIsLetGoButItsPlaceIsKept(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("a.log", "1\n")
	r.catchUp()
	r.settings.Paths[0] = component.Path(r.path("b.log"))
	r.restart()
	r.append("a.log", "2\n")
	r.expect("1\n")
	if !strings.Contains(r.out.Log(), "no file matches") {
		t.Errorf("log: %s", r.out.Log())
	}
	r.settings.Paths[0] = component.Path(r.path("a.log"))
	r.restart()
	r.expect("1\n2\n")
}

func TestBadArchivesAreShownAndStopNothing(t *testing.T) {
	r := newRig(t, "app.log*").start()
	r.append("app.log.1.gz", "not gzip")
	r.append("app.log.2.xz", "unknown")
	r.append("app.log", "good\n")
	r.after(time.Minute)
	r.expect("good\n")
	if err := fmt.Sprint(r.failures()); !strings.Contains(err, "app.log.1.gz") || !strings.Contains(err, "only gzip") {
		t.Errorf("failures: %s", err)
	}
}

func TestCursorHoldsOnlyWhatIsCommittedAndOutlivesAFailedSave(t *testing.T) {
	r := startWithLines(t, "app.log", 2)
	r.catchUp()
	r.out.Hold()
	r.append("app.log", numbered(3, 4))
	r.catchUp()
	r.restart()
	r.out.Release()
	r.catchUp()

	// With no descriptors to be had, the save fails.
	restore := limitDescriptors(t, 0)
	err := r.cursor.Save(r.records())
	if restore(); err == nil {
		t.Fatal("the save did not fail")
	}
	r.kill()
	r.start().expect(numbered(1, 4), numbered(3, 4), numbered(3, 4))
}

func TestCursorOfVersion1Resumes(t *testing.T) {
	r := newRig(t, "app.log")
	golden, err := os.ReadFile("testdata/v1/cursor")
	must(t, err)
	must(t, os.MkdirAll(r.env.StateDir, 0o700))
	must(t, os.WriteFile(filepath.Join(r.env.StateDir, "cursor"), golden, 0o600))
	// The cursor tells of /var/log/app/app.log, read up to line 400, whose content has moved here.
	r.settings.Paths = append(r.settings.Paths, "/var/log/app/app.log")
	r.append("app.log", numbered(1, 1000))
	r.start().expect(numbered(401, 1000))
}

func limitDescriptors(t *testing.T, count uint64) (restore func()) {
	var before unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &before))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: count, Max: before.Max}))
	return func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &before)) }
}

// run runs the source as the agent does, until the returned function is called.
func (r *rig) run(t *testing.T) (stop func() error) {
	source, err := r.settings.Open(r.env)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- source.Run(ctx, r.out) }()
	return func() error {
		defer cancel()
		if !r.env.Once {
			cancel()
		}
		err := <-result
		must(t, source.Close())
		return err
	}
}

func (r *rig) await(t *testing.T, events int) {
	t.Helper()
	agenttest.WaitFor(t, fmt.Sprint(events, " events"), func() bool { return len(r.out.Events()) >= events })
}

func TestTenThousandFilesUnder1024Descriptors(t *testing.T) {
	const files = 10_000
	r := newRig(t, "*/*.log")
	for i := range files {
		r.append(fmt.Sprintf("%d/%d.log", i%10, i), fmt.Sprintln(i))
	}
	defer limitDescriptors(t, 1024)()
	stop := r.run(t)
	r.await(t, files)
	for i := range files {
		r.append(fmt.Sprintf("%d/%d.log", i%10, i), fmt.Sprintln(files+i))
	}
	r.await(t, 2*files)
	must(t, stop())
	r.env.Once = true
	must(t, r.run(t)())
	if got := r.bodies(); len(got) != 2*files || len(slices.Compact(slices.Sorted(slices.Values(got)))) != 2*files || strings.Contains(r.out.Log(), "WARN") {
		t.Errorf("%d events; log: %.500s", len(got), r.out.Log())
	}
}

func TestWakeUpsAloneFindNewFoldersWritesAndRotations(t *testing.T) {
	r := newRig(t, "later/*/app.log")
	r.settings.Poll = time.Hour
	stop := r.run(t)
	for i, change := range []func(){
		func() {},
		func() {},
		func() { r.rename("later/x/app.log", "later/x/app.log.1") },
		func() { r.overwrite("later/x/app.log", "") },
	} {
		change()
		r.append("later/x/app.log", numbered(i, i))
		r.await(t, i+1)
	}
	must(t, stop())
	if got := strings.Join(r.bodies(), "\n") + "\n"; got != numbered(0, 3) {
		t.Errorf("got %s", outline(got))
	}
}

func TestPollingAloneFindsWritesThatRaiseNoEvent(t *testing.T) {
	r := newRig(t, "app.log")
	r.settings.Poll = 10 * time.Millisecond
	r.append("../elsewhere/target", "1\n")
	must(t, os.Link(r.path("../elsewhere/target"), r.path("app.log")))
	stop := r.run(t)
	for i := 1; i < 4; i++ {
		r.await(t, i)
		r.append("../elsewhere/target", "more\n")
	}
	must(t, stop())
}

func TestSingleRunShipsTheLastLineAndEnds(t *testing.T) {
	r := newRig(t, "*.log")
	r.env.Once = true
	r.append("a.log", "1\n2")
	for range 2 {
		must(t, r.run(t)())
	}
	if got := r.bodies(); !slices.Equal(got, []string{"1", "2"}) {
		t.Errorf("got %q", got)
	}
}

func TestCheckExplainsGlobsThatCannotWork(t *testing.T) {
	s := defaults()
	s.Paths, s.Ignore = []component.Path{"/var/{a/b,c}.log"}, []string{"debug/*.log", "[x"}
	var c sourcetest.Checker
	s.Check(&c)
	for _, want := range []string{"no / inside", `write "**/debug/*.log"`, `"[x" is not a glob`} {
		if !strings.Contains(c.String(), want) {
			t.Errorf("%q lacks %q", c.String(), want)
		}
	}
}

func TestPollSkipsTheScanOnlyWhileNothingChanges(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a write":      func(r *rig) { r.append("one/a.log", "2\n") },
		"a new file":   func(r *rig) { r.append("one/b.log", "2\n") },
		"a new folder": func(r *rig) { r.append("one/sub/a.log", "2\n") },
		"a link pointed elsewhere": func(r *rig) {
			r.append("two/a.log", "2\n")
			r.remove("current")
			must(r.t, os.Symlink("two", r.path("current")))
		},
	} {
		r := newRig(t, "current/**/*.log")
		r.append("one/a.log", "1\n")
		r.touch("one", r.clock.Add(-time.Hour))
		must(t, os.Symlink("one", r.path("current")))
		r.start().catchUp()
		scans := r.scans
		if r.poll(); r.scans != scans {
			t.Fatal("a quiet poll scanned")
		}
		change(r)
		if r.poll(); r.scans == scans {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
