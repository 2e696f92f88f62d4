package file

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/sinktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*sinktest.Rig
	t *testing.T
	// outer holds the fixed folder, dir.
	outer, dir string
}

func open(t *testing.T, path, settings string) *rig {
	r := &rig{t: t, outer: t.TempDir()}
	r.dir = filepath.Join(r.outer, "archive")
	r.Rig = sinktest.Open(t, Type(), fmt.Sprintf("path = \"%s/%s\"\n%s", r.dir, path, settings))
	return r
}

// named returns an event for each name, with that as its body and its header "name".
func named(names ...string) *event.Batch {
	b := event.New("")
	for _, name := range names {
		b.Append([]byte(name), time.Now(), event.Range{}, event.Header{Name: "name", Value: name})
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpack(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	switch filepath.Ext(path) {
	case ".gz":
		zipped, err := gzip.NewReader(bytes.NewReader(data))
		must(t, err)
		data, err = io.ReadAll(zipped)
		must(t, err)
	case ".zst":
		data, err = zstd.DecodeTo(nil, data)
		must(t, err)
	}
	return string(data)
}

// files returns the text of each regular file, inside the fixed folder or beside it.
func (r *rig) files() map[string]string {
	files := map[string]string{}
	must(r.t, filepath.WalkDir(r.outer, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			name, _ := filepath.Rel(r.dir, path)
			files[name] = unpack(r.t, path)
		}
		return err
	}))
	return files
}

func (r *rig) expect(want map[string]string) {
	r.t.Helper()
	if got := r.files(); !maps.Equal(got, want) {
		r.t.Errorf("the files are %.200q\nwant %.200q", got, want)
	}
}

func (r *rig) temporary() string {
	r.t.Helper()
	found, _ := filepath.Glob(r.dir + "/.*" + temporarySuffix)
	if len(found) != 1 {
		r.t.Fatalf("the unfinished files are %q", found)
	}
	return found[0]
}

func TestFilesRollBetweenEventsAndNeverReplaceOne(t *testing.T) {
	for kind, suffix := range map[string]string{"none": "", "gzip": ".gz", "zstd": ".zst"} {
		r := open(t, "app.log", fmt.Sprintf("roll_size = 8\ncompression = %q", kind))
		stop := r.Run()
		r.Deliver(componenttest.Batch("a", "", "bb"))
		r.Deliver(componenttest.Batch("c", "d", "longer than a file", "e"))
		stop()
		stop = r.Run()
		r.Deliver(componenttest.Batch("f"))
		stop()
		r.expect(map[string]string{
			"app.log" + suffix: "a\n\nbb\nc\n", "app_000001.log" + suffix: "d\n", "app_000002.log" + suffix: "longer than a file\n",
			"app_000003.log" + suffix: "e\n", "app_000004.log" + suffix: "f\n",
		})
	}
}

func TestAnIdleFileIsFinishedAtItsAge(t *testing.T) {
	r := open(t, "app.log.gz", "roll_interval = \"30ms\"\ncompression = \"gzip\"")
	r.Run()
	r.Deliver(componenttest.Batch("a"))
	r.Await("the roll", func() bool { return r.Env.Status.Counters()["finished_files"] == 1 })
	r.expect(map[string]string{"app.log.gz": "a\n"})
}

// The state at an acknowledgement is put back, with a torn write behind it, as a crash would leave it.
func TestLeftoversBecomeValidFilesOfWhatWasAcknowledged(t *testing.T) {
	var many []string
	for i := range 40_000 {
		many = append(many, fmt.Sprint("line ", i))
	}
	for kind, suffix := range map[string]string{"none": "", "gzip": ".gz", "zstd": ".zst"} {
		r := open(t, "app.log", fmt.Sprintf("compression = %q", kind))
		stop := r.Run()
		r.Deliver(componenttest.Batch("a"))
		r.Deliver(componenttest.Batch(many...))
		left := map[string][]byte{r.temporary(): []byte("torn\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"), filepath.Join(r.Env.StateDir, journalName): nil}
		for path, tail := range left {
			data, err := os.ReadFile(path)
			must(t, err)
			left[path] = append(data, tail...)
		}
		stop()
		must(t, os.Remove(filepath.Join(r.dir, "app.log"+suffix)))
		for path, data := range left {
			must(t, os.WriteFile(path, data, 0o600))
		}
		r.Run()()
		r.expect(map[string]string{"app.log" + suffix: "a\n" + strings.Join(many, "\n") + "\n"})
	}
}

func TestAJournalOfVersion1IsFinished(t *testing.T) {
	r := open(t, "other.log", "")
	must(t, os.CopyFS(r.dir, os.DirFS("testdata/v1/archive")))
	journal, err := os.ReadFile("testdata/v1/" + journalName)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(r.Env.StateDir, journalName), bytes.ReplaceAll(journal, []byte("/ARCHIVE"), []byte(r.dir)), 0o600))
	r.Run()()
	r.expect(map[string]string{"app.log.gz": "one\ntwo\n"})
}

func TestANewerOrDamagedJournalIsRefused(t *testing.T) {
	for text, want := range map[string]string{`{"version":2,"files":7}`: "needs a newer agent", "{": "is damaged"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, journalName), []byte(text), 0o600))
		if _, err := loadJournal(dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestABadNameIsADeadLetterAndLeadsNowhere(t *testing.T) {
	r := open(t, "${event.headers.name}", "")
	must(t, os.MkdirAll(r.dir+"/real", 0o700))
	must(t, os.WriteFile(r.dir+"/plain", []byte("old"), 0o600))
	must(t, os.WriteFile(r.outer+"/victim", []byte("old"), 0o600))
	must(t, syscall.Mkfifo(r.dir+"/fifo", 0o600))
	for name, target := range map[string]string{"up": "..", "abs": r.outer, "loop": "loop", "in": "real", "leaf": "../victim"} {
		must(t, os.Symlink(target, filepath.Join(r.dir, name)))
	}
	bad := []string{
		"../x", "a/../../x", "..", "", "a/", ".", "a\x00b", "a\nb", "\xff", strings.Repeat("n", 221), strings.Repeat("d/", 40) + "x",
		"up/x", "abs/x", "up/new/x", "loop/x", "plain/x", "plain/y/x", "fifo/x",
	}
	long := strings.Repeat("n", maxNameBytes)
	stop := r.Run()
	r.Deliver(named(slices.Concat([]string{"/etc//a b", "in/中", "leaf"}, bad, []string{"real", "plain", long, "etc/./a b"})...))
	stop()
	r.expect(map[string]string{
		"../victim": "old", "plain": "old", "etc/a b": "/etc//a b\netc/./a b\n", "real/中": "in/中\n",
		"leaf_000001": "leaf\n", "real_000001": "real\n", "plain_000001": "plain\n", long: long + "\n",
	})
	if letters := r.Letters(); len(letters) != len(bad) {
		t.Errorf("the dead letters are %q", letters)
	}
	if left, err := loadJournal(r.Env.StateDir); len(left) > 0 || err != nil {
		t.Errorf("the journal holds %v, %v", left, err)
	}
}

func TestAHiddenNameIsWrittenAndLoggedOnce(t *testing.T) {
	r := open(t, "${event.headers.name}.log", "")
	stop := r.Run()
	r.Deliver(named("a", "", ".b"))
	stop()
	r.expect(map[string]string{"a.log": "a\n", ".log": "\n", ".b.log": ".b\n"})
	if log := r.Log(); strings.Count(log, "begins with a dot") != 1 || !strings.Contains(log, "archive/.log") {
		t.Errorf("the log is %s", log)
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	r := open(t, "${event.headers.name}", "max_open_files = 2")
	stop := r.Run()
	for _, names := range [][]string{{"a", "b", "c", "d", "a"}, {"c"}, {"a"}, {"c"}} {
		r.Deliver(named(names...))
		if unfinished, _ := filepath.Glob(r.dir + "/.*"); len(unfinished) != 2 {
			t.Errorf("the unfinished files are %q", unfinished)
		}
	}
	stop()
	r.expect(map[string]string{"a": "a\na\n", "b": "b\n", "c": "c\nc\nc\n", "d": "d\n", "a_000001": "a\n"})
}

func TestAFixedFolderThatCannotBeMadeIsWaitedFor(t *testing.T) {
	r := open(t, "${event.headers.name}", "")
	must(t, os.WriteFile(r.dir, nil, 0o600))
	stop := r.Run()
	r.Add(named("a"))
	r.Await("the failure", func() bool { return len(r.Env.Status.Troubles()) > 0 })
	must(t, os.Remove(r.dir))
	r.Drain()
	stop()
	r.expect(map[string]string{"a": "a\n"})
}

func TestLinesAreNotAcknowledgedIntoARemovedFile(t *testing.T) {
	r := open(t, "app.log", "")
	stop := r.Run()
	r.Deliver(componenttest.Batch("gone"))
	must(t, os.RemoveAll(r.dir))
	r.Deliver(componenttest.Batch("kept"))
	stop()
	r.expect(map[string]string{"app.log": "kept\n"})
	if lost := r.Env.Status.Counters()["lost_bytes"]; lost != 5 {
		t.Errorf("%d bytes count as lost", lost)
	}
}

func TestRenamingByLinkReplacesNothing(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	must(t, err)
	defer dir.Close()
	must(t, os.WriteFile(dir.Name()+"/a", nil, 0o600))
	must(t, os.WriteFile(dir.Name()+"/b", nil, 0o600))
	if err := renameByLink(dir, "a", "b"); !os.IsExist(err) {
		t.Errorf("got %v", err)
	}
	must(t, renameByLink(dir, "a", "c"))
	if names, _ := dir.Readdirnames(0); !slices.Equal(slices.Sorted(slices.Values(names)), []string{"b", "c"}) {
		t.Errorf("the names are %q", names)
	}
}
