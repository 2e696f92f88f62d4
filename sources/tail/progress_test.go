package tail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// expectFiles takes rows of "name written read acknowledged lost state".
func (r *rig) expectFiles(want ...string) {
	r.t.Helper()
	var got []string
	for _, f := range r.Files() {
		got = append(got, fmt.Sprintf("%s %d %d %d %d %s", filepath.Base(f.Path), f.Written, f.Read, f.Acknowledged, f.Lost, f.State))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %q\nwant %q", got, want)
	}
}

func TestFilesTellWhatIsWrittenReadAndAcknowledged(t *testing.T) {
	r := newRig(t, "*.log")
	r.append("app.log", numbered(1, 2)+"half")
	r.append("empty.log", "")
	r.out.Hold()
	r.start().expectFiles("app.log 26 0 0 0 ", "empty.log 0 0 0 0 ")
	r.step()
	r.expectFiles("app.log 26 26 0 0 ", "empty.log 0 0 0 0 ")
	r.out.Release()
	r.step()
	r.expectFiles("app.log 26 26 22 0 ", "empty.log 0 0 0 0 ")
	if done, total := r.env.Status.Progress(); done != 22 || total != 26 {
		t.Errorf("progress is %d of %d", done, total)
	}
}

func TestFilesShowRotatedAndDeletedOnesButNoCopies(t *testing.T) {
	r := newRig(t, "app.log")
	r.append("app.log", numbered(1, 3))
	r.start()
	r.copy("app.log", "app.log.1")
	r.watchOnly()
	r.expectFiles("app.log 33 0 0 0 ")
	r.overwrite("app.log", "new\n")
	r.watchOnly()
	r.expectFiles("app.log 4 0 0 0 ", "app.log.1 33 0 0 0 rotated")
	r.remove("app.log.1")
	r.watchOnly()
	r.expectFiles("app.log 4 0 0 0 ", "app.log.1 33 0 0 0 deleted")
	r.after(deletedLinger)
	r.after(orphanMemory)
	r.expectFiles("app.log 4 4 4 0 ")
}

func TestFilesShowThoseThatOnlyAHandleLeadsToUntilTheSourceCloses(t *testing.T) {
	r := newRig(t, "*.log")
	r.append("a.log", numbered(1, 3))
	r.append("b.log", numbered(4, 5))
	r.start()
	must(t, os.Mkdir(r.path("away"), 0o700))
	r.rename("a.log", "away/a.log")
	r.remove("b.log")
	r.watchOnly()
	r.expectFiles("a.log 33 0 0 0 moved", "b.log 22 0 0 0 deleted")
	held := r.counter("pinned_bytes")
	if r.stop(); held != 22 || r.counter("pinned_bytes") != 0 {
		t.Errorf("%d bytes were pinned, and %d are after the stop", held, r.counter("pinned_bytes"))
	}
}

func TestAFileThatLostBytesStaysOnShow(t *testing.T) {
	r := newRig(t, "app.log")
	r.append("app.log", numbered(1, 2))
	r.start().catchUp()
	r.append("app.log", numbered(3, 5))
	r.look()
	r.overwrite("app.log", "new\n")
	r.after(time.Hour)
	if len(r.streams) != 1 {
		t.Fatalf("%d streams are left", len(r.streams))
	}
	r.expectFiles("app.log 55 22 22 33 gone", "app.log 4 4 4 0 ")
}
