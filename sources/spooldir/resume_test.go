package spooldir

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// crashAfterOneBatch emits a file of so many events, commits one batch, and dies once that is saved.
// It returns the events that were not committed.
func (s *spool) crashAfterOneBatch(events int) []sourcetest.Event {
	r := s.startHeld()
	s.waitFor("all events", func() bool { return len(r.Events()) == events })
	r.Commit(1)
	s.waitFor("the cursor", func() bool { saved := s.saved(); return len(saved) == 1 && saved[0].Offset > 0 })
	r.kill()
	offset := s.saved()[0].Offset
	rest := slices.DeleteFunc(r.Events(), func(e sourcetest.Event) bool { return e.Range.Begin < offset })
	if done, total := r.env.Status.Progress(); len(rest) == 0 || len(rest) == events || done == 0 || done > total {
		s.t.Fatalf("%d of %d events are left, at %d of %d bytes", len(rest), events, done, total)
	}
	return rest
}

func TestReadingResumesAtTheLastCommit(t *testing.T) {
	t.Parallel()
	_, content := numbered("a", 3000)
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(content)
	for name, c := range map[string]struct {
		content string
		events  int
	}{
		"plain.log":            {content, 3000},
		"\xD6\xD0 100%\n中.log": {content, 3000},
		"packed.gz":            {gzipped(content), 3000},
		"marked.log":           {utf16, 3000},
		"one-line.log":         {strings.Repeat("\xD6\xD0", 400_000), 3},
	} {
		t.Run(strings.ToValidUTF8(name, "?"), func(t *testing.T) {
			t.Parallel()
			s := newSpool(t)
			s.Charset = "GBK"
			s.put(name, c.content)
			rest := s.crashAfterOneBatch(c.events)
			r := s.once()
			r.want(sourcetest.Bodies(rest)...)
			got, want := r.Events()[0], rest[0]
			if got.Stream != want.Stream || got.Range != want.Range || got.Headers["split"] != want.Headers["split"] {
				t.Errorf("resumed with %s %v %v, want %s %v %v", got.Stream, got.Range, got.Headers, want.Stream, want.Range, want.Headers)
			}
		})
	}
}

func TestAStreamKeepsItsNameThroughACrashBeforeAnySave(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("a.log", "a\n")
	r := s.startHeld()
	r.waitForBody("a")
	r.kill()
	s.must(os.RemoveAll(s.stateDir()))
	if again := s.once().Events(); len(again) != 1 || again[0].Stream != r.Events()[0].Stream {
		t.Errorf("got %+v after %+v", again, r.Events())
	}
}

func TestOtherContentUnderAKnownNameIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	_, old := numbered("a", 100)
	_, longer := numbered("b", 200)
	// Only one byte differs, far from both ends.
	alike := old[:5050] + "x" + old[5051:]
	for name, change := range map[string]func(*spool){
		"reused inode":      func(s *spool) { s.must(os.Remove(s.path("a.log"))); s.write("a.log", longer) },
		"overwritten":       func(s *spool) { s.write("a.log", longer) },
		"shorter":           func(s *spool) { s.write("a.log", old[:300]) },
		"another, the same": func(s *spool) { s.put("a.log", old) },
		"same size and time": func(s *spool) {
			before, _ := disk.At(s.path("a.log"))
			s.waitFor("the file clock to tick", func() bool {
				s.write("a.log", alike)
				s.must(os.Chtimes(s.path("a.log"), s.age, s.age))
				now, _ := disk.At(s.path("a.log"))
				return now != before
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpool(t)
			s.WhenDone = keepWhenDone
			s.put("a.log", old)
			first := s.once()
			change(s)
			r := s.once()
			r.want(strings.Fields(s.read("a.log"))...)
			if r.Events()[0].Stream == first.Events()[0].Stream || r.counter("restarted_files") != 1 {
				t.Errorf("the stream's name was reused, or the counters are wrong: %v", r.env.Status.Counters())
			}
		})
	}
}

func TestAStreamIsNotReusedForOtherContentPastTheCursor(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	_, content := numbered("a", 3000)
	s.put("a.log", content)
	rest := s.crashAfterOneBatch(3000)
	s.write("a.log", content[:rest[0].Range.Begin]+"other\n")
	r := s.once()
	if r.want("other"); r.Events()[0].Stream == rest[0].Stream {
		t.Error("two contents share a place in one stream")
	}
}

func TestFilesThatBeginAlikeAreTwoFiles(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle = time.Hour
	_, head := numbered("same", 30)
	s.put("a.log", head+"a1\n")
	s.put("b.log", head+"b1\n")
	r := s.start()
	r.waitForBody("b1")
	r.stop()
	if events := r.Events(); len(events) != 62 || events[0].Stream == events[31].Stream || events[31].Headers["basename"] != "b.log" {
		t.Errorf("got %d events", len(events))
	}
	s.append("a.log", "a2\n")
	s.append("b.log", "b2\n")
	s.Settle, s.Order = 0, byName
	s.once().want("a2", "b2")
}

func TestFoldersRestoredOnAnotherDiskResume(t *testing.T) {
	t.Parallel()
	s, restored := newSpool(t), newSpool(t)
	_, content := numbered("a", 3000)
	s.put("a.log", content)
	rest := s.crashAfterOneBatch(3000)
	restored.must(os.CopyFS(restored.data, os.DirFS(s.data)))
	restored.age = s.age.Add(-time.Second)
	restored.put("a.log", content)
	r := restored.once()
	if r.want(sourcetest.Bodies(rest)...); r.Events()[0].Stream != rest[0].Stream {
		t.Error("the stream's name changed")
	}
}

func TestAFileRemovedBeforeItsEndIsCounted(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle = time.Hour
	s.put("a.log", "1\nunread")
	r := s.start()
	r.waitForBody("1")
	s.must(os.Remove(s.path("a.log")))
	s.waitFor("the count", func() bool { return r.counter("abandoned_bytes") == 6 })
	r.stop()
	r.wantLog("a.log offset=2 size=8", 1)
}

func TestTheGoldenCursorResumes(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.must(os.CopyFS(s.stateDir(), os.DirFS("testdata/v1/state")))
	s.Dir = component.Path(s.path("inbox"))
	s.must(os.CopyFS(string(s.Dir), os.DirFS("testdata/v1/inbox")))
	s.must(os.Rename(s.path("gbk.log"), s.path("\xD6\xD0 100%.log")))
	s.Charset, s.Order, s.MaxEventSize = "GBK", byName, 16
	r := s.once()
	var got []string
	for _, e := range r.Events() {
		got = append(got, e.Body+"/"+e.Headers["split"])
		if !slices.Contains([]string{"spooldir:e7b852738da2ca03091ac76121e232a9", "spooldir:e97d77246075073958147493900fd367"}, e.Stream) {
			t.Errorf("%q is in the stream %s", e.Body, e.Stream)
		}
	}
	want := []string{"上不/", "中中中中/last", "中中中中中/middle", "中中中中中/middle", "中中中中中/middle"}
	if slices.Sort(got); !slices.Equal(got, want) || r.counter("finished_files") != 3 {
		t.Errorf("got %q\n%s", got, r.Log())
	}
}
