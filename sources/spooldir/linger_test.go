package spooldir

import (
	"os"
	"testing"
	"time"
)

// blind opens a source that can't see writers, and watches finished files for so long.
func (s *spool) blind(once bool, linger time.Duration) *run {
	r := s.prepare(once)
	r.source.probe, r.source.lingerTime = func(*os.File) writers { return writersUnknown }, linger
	return r
}

func (s *spool) blindOnce(linger time.Duration) *run {
	s.t.Helper()
	r := s.blind(true, linger)
	s.must(r.toEnd())
	return r
}

func TestAnUnseenWriterThatPausesLosesNothing(t *testing.T) {
	t.Parallel()
	for _, whenDone := range []string{renameWhenDone, deleteWhenDone} {
		s := newSpool(t)
		s.WhenDone = whenDone
		s.write("slow", "1\n")
		r := s.blind(false, time.Hour).start()
		s.waitForName("slow.COMPLETED")
		s.put("slow", "another\n")
		s.waitFor("both files", func() bool { return r.counter("finished_files") == 2 })
		s.append("slow.COMPLETED", "2\nno line end")
		r.waitForBody("no line end")
		r.stop()
		r.want("1", "another", "2", "no line end")
		r.wantLog("CAP_LEASE", 1)
		if h := r.Events()[2].Headers; h["file"] != s.path("slow") || h["offset"] != "2" || len(s.names()) != 2 || r.counter("finished_files") != 2 {
			t.Errorf("headers %v, names %q, counters %v", h, s.names(), r.env.Status.Counters())
		}
	}
}

func TestALaterRunReadsOnAndThenLetsGo(t *testing.T) {
	t.Parallel()
	for whenDone, left := range map[string][]string{renameWhenDone: {"slow.COMPLETED"}, deleteWhenDone: nil} {
		s := newSpool(t)
		s.WhenDone = whenDone
		s.write("slow", "1\n")
		s.blindOnce(time.Hour).want("1")
		s.append("slow.COMPLETED", "2\n")
		s.blindOnce(time.Hour).want("2")
		s.wantNames("slow.COMPLETED")
		s.blindOnce(0).want()
		if s.wantNames(left...); len(s.saved()) != 0 {
			t.Errorf("the cursor holds %+v", s.saved())
		}
	}
}

func TestARunningAgentDeletesWhenTheWatchIsOver(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = deleteWhenDone
	s.write("a", "1\n")
	s.blindOnce(time.Hour).want("1")
	r := s.blind(false, 50*time.Millisecond).start()
	s.waitFor("the deletion", func() bool { return len(s.saved()) == 0 })
	r.want()
	s.wantNames()
}

func TestASingleRunDeletesALongQuietFileAtOnce(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = deleteWhenDone
	s.put("old", "1\n")
	s.blindOnce(time.Hour).want("1")
	s.wantNames()
}

func TestTheWatchSurvivesACrashBeforeTheRenameWasSaved(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle = time.Hour
	s.write("slow", "1\n")
	r := s.blind(false, time.Hour).start()
	r.waitForBody("1")
	r.stop()
	s.must(os.Rename(s.path("slow"), s.path("slow.COMPLETED")))
	s.append("slow.COMPLETED", "2\n")
	s.Settle = 0
	s.blindOnce(time.Hour).want("2")
}

func TestAnotherFileUnderAWatchedNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = deleteWhenDone
	s.write("a", "1\n")
	s.blindOnce(time.Hour).want("1")
	s.put("a.COMPLETED", "not ours\n")
	s.blindOnce(0).want()
	s.wantNames("a.COMPLETED")
}

func TestAWatchedFileThatGetsItsNameBackIsSentAgain(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.write("a", "1\n")
	s.blindOnce(time.Hour).want("1")
	s.must(os.Rename(s.path("a.COMPLETED"), s.path("a")))
	s.blindOnce(time.Hour).want("1")
}
