package spooldir

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func newExactSpool(t *testing.T) *spool {
	s := newSpool(t)
	s.ledger, s.Multiline = new(sourcetest.Ledger), &lines.Multiline{Preset: "java"}
	return s
}

// crashAfter ships up to an event, commits nothing, and dies.
func (s *spool) crashAfter(body string) {
	r := s.startHeld()
	r.waitForBody(body)
	r.kill()
}

func (s *spool) wantInChannel(want ...string) {
	s.t.Helper()
	if got := sourcetest.Bodies(s.ledger.Events); !slices.Equal(got, want) {
		s.t.Errorf("the channel has %.40q, want %.40q", got, want)
	}
}

func TestAFileThatChangedAfterACrashIsRepeatedOnlyIfItsEmittedBytesDid(t *testing.T) {
	t.Parallel()
	const content = "a\nb\n\tat half"
	first := []string{"a", "b\n\tat half"}
	for name, c := range map[string]struct {
		change func(*spool)
		more   []string
	}{
		"untouched":           {func(*spool) {}, nil},
		"renamed":             {func(s *spool) { s.must(os.Rename(s.path("1.log"), s.path("2.log"))) }, nil},
		"touched":             {func(s *spool) { s.write("1.log", content) }, nil},
		"grown":               {func(s *spool) { s.append("1.log", " and rest\n\tat c\nd\n") }, []string{" and rest\n\tat c", "d"}},
		"rewritten":           {func(s *spool) { s.write("1.log", "x\nb\n\tat half") }, []string{"x", first[1]}},
		"rewritten and grown": {func(s *spool) { s.write("1.log", "x\nb\n\tat half\ny") }, []string{"x", first[1], "y"}},
		"shortened":           {func(s *spool) { s.write("1.log", "x\n") }, []string{"x"}},
		"replaced by a twin":  {func(s *spool) { s.put("1.log", content) }, first},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newExactSpool(t)
			s.put("1.log", content)
			s.crashAfter(first[1])
			s.crashAfter(first[1])
			c.change(s)
			s.once()
			if s.wantInChannel(slices.Concat(first, c.more)...); s.ledger.Known() > 0 {
				t.Errorf("the channel still has to know %d events", s.ledger.Known())
			}
		})
	}
}

func TestALargeFileThatIsRewrittenBeforeItsSampleLosesNothing(t *testing.T) {
	t.Parallel()
	s := newExactSpool(t)
	rest := strings.Repeat(strings.Repeat(".", 1<<16-1)+"\n", extentSampleBytes>>16+1) + "end\n"
	s.put("1.log", "old\n"+rest)
	s.crashAfter("end")
	s.write("1.log", "new\n"+rest)
	if s.once(); !slices.Contains(sourcetest.Bodies(s.ledger.Events), "new") {
		t.Error("the new first line was dropped")
	}
}

func TestRemovingTheCursorSendsAgain(t *testing.T) {
	t.Parallel()
	s := newExactSpool(t)
	s.put("1.log.gz", gzipped("a\n"))
	s.crashAfter("a")
	s.crashAfter("a")
	s.wantInChannel("a")
	s.must(os.Remove(s.cursorPath()))
	s.once()
	s.wantInChannel("a", "a")
}

func TestCursorOfVersion2EndsEventsWhereTheLastRunDid(t *testing.T) {
	t.Parallel()
	s := newExactSpool(t)
	s.must(os.CopyFS(s.stateDir(), os.DirFS("testdata/v2/state")))
	s.put("1.log", "a\nhalf a line\n")
	s.once().want("a", "half", " a line")
}
