package spooldir

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace/millrace/sources/internal/disk"
)

func TestAReusedNameIsShippedAndOverwritesNoFinishedFile(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	streams := map[string]bool{}
	for _, content := range []string{"first", "again", "again"} {
		s.put("a.log", content)
		r := s.once()
		r.want(content)
		streams[r.Events()[0].Stream] = true
	}
	names := s.names()
	if len(names) != 3 || len(streams) != 3 || s.read("a.log.COMPLETED") != "first" {
		t.Errorf("the folder holds %q, from the streams %v", names, streams)
	}
	s.once().want()
}

func TestTheLongestNameCanBeFinished(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put(strings.Repeat("中", maxNameBytes/3), "a\n")
	s.once().want("a")
	if name := s.names()[0]; !strings.HasSuffix(name, "中.COMPLETED") || !utf8.ValidString(name) {
		t.Errorf("it is now named %q", name)
	}
}

func TestAFileThatChangesBeforeItsCommitIsNotFinishedUnread(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*spool){
		"grown":       func(s *spool) { s.append("a.log", "new\n") },
		"replaced":    func(s *spool) { s.put("a.log", "new\n") },
		"overwritten": func(s *spool) { s.write("a.log", "new\n") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpool(t)
			s.WhenDone = deleteWhenDone
			s.put("a.log", "old")
			r := s.startHeld()
			r.waitForBody("old") // with no line end, so the file has settled
			r.halt()
			change(s)
			r.Release()
			r.stop()
			s.once().want("new")
			s.wantNames()
		})
	}
}

func TestCommitsAfterRunFinishTheirFiles(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("a.log", "a")
	r := s.startHeld()
	r.waitForBody("a")
	r.halt()
	s.wantNames("a.log")
	r.Release()
	r.stop()
	s.wantNames("a.log.COMPLETED")
}

func TestAFileSwappedInAtTheLastMomentIsPutBack(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("a.log", "old\n")
	f, read, err := disk.Open(s.path("a.log"))
	s.must(err)
	defer f.Close()
	s.put("a.log", "new\n")
	s.must(os.Rename(s.path("a.log"), heldPath(s.path("a.log"))))
	if err := finishHeld(f, s.path("a.log"), read.Stamp, os.Remove); !errors.Is(err, errChanged) || s.read("a.log") != "new\n" {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatACrashLeftHalfFinishedIsNotLost(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put(heldPath("a.log"), "held\n")
	s.put("a.log", "newer\n")
	r := s.start()
	s.waitFor("both files", func() bool { return r.counter("finished_files") == 2 })
	r.want("newer", "held")
}

func TestRenamingNeverReplaces(t *testing.T) {
	t.Parallel()
	for _, rename := range []func(from, to string) error{renameNoReplace, renameIfFree} {
		s := newSpool(t)
		s.put("a", "a")
		s.put("b", "b")
		if err := rename(s.path("a"), s.path("b")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
		s.must(rename(s.path("a"), s.path("c")))
		s.wantNames("b", "c")
	}
}

func TestAFailingRenameIsShownAndSendsNothingAgain(t *testing.T) {
	dropRoot(t)
	s := newSpool(t)
	s.put("a.log", "a\n")
	s.must(os.Chmod(string(s.Dir), 0o500))
	single := s.prepare(true)
	if err := single.toEnd(); err == nil || !strings.Contains(err.Error(), "a.log.COMPLETED: permission denied") {
		t.Errorf("a single run gave %v", err)
	}
	single.want("a")
	r := s.start()
	r.waitForTrouble("permission denied")
	s.must(os.Chmod(string(s.Dir), 0o700))
	s.waitForName("a.log.COMPLETED")
	r.waitForNoTrouble()
	r.want()
}

func TestKeepRemembersFinishedFilesAndForgetsVanishedOnes(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = keepWhenDone
	s.put("a.log", "a\n")
	s.put("b.log", "b\n")
	s.once().want("a", "b")

	// Neither a folder that is away for a while nor a new time on a file makes it forget.
	s.must(os.Rename(string(s.Dir), string(s.Dir)+".away"))
	if err := s.prepare(true).toEnd(); err == nil {
		t.Error("a run without its folder succeeded")
	}
	s.must(os.Rename(string(s.Dir)+".away", string(s.Dir)))
	s.must(os.Chtimes(s.path("a.log"), s.age, s.age))
	s.must(os.Remove(s.path("b.log")))
	r := s.once()
	r.want()
	s.wantNames("a.log")
	if saved := s.saved(); len(saved) != 1 || saved[0].Path != "a.log" || r.counter("abandoned_bytes") != 0 {
		t.Errorf("the cursor holds %+v, counters %v", saved, r.env.Status.Counters())
	}
}
