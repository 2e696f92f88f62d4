package spooldir

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/disk"
)

func TestAFileOpenForWritingIsNotFinished(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	writer, err := os.Create(s.path("slow.log"))
	s.must(err)
	_, err = writer.WriteString("1\nhalf")
	s.must(err)
	r := s.start()
	s.waitFor("the source to see the writer", func() bool { return strings.Contains(r.Log(), "writer to close") })
	s.put("good.log", "good\n")
	s.waitForName("good.log.COMPLETED")
	s.wantNames("good.log.COMPLETED", "slow.log")
	_, err = writer.WriteString(" and half")
	s.must(err)
	s.must(writer.Close())
	s.waitForName("slow.log.COMPLETED")
	r.want("1", "good", "half and half")
}

func TestARenamedFileIsNotSentAgain(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = keepWhenDone
	s.put("app.log", "1\n")
	s.once().want("1")
	s.must(os.Rename(s.path("app.log"), s.path("app.log.1")))
	s.append("app.log.1", "2\n")
	s.put("app.log", "3\n")
	want := []string{"2", "3"}
	if disk.IdentityAt(s.path("app.log")).Born == 0 {
		// This file system can't tell a renamed file from a reused inode.
		want = []string{"1", "2", "3"}
	}
	if got := slices.Sorted(slices.Values(s.once().bodies())); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASingleRunShowsWhichWriterItWaitsFor(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	writer, err := os.Create(s.path("slow.log"))
	s.must(err)
	r := s.prepare(true).start()
	r.waitForTrouble("slow.log:" + errStillOpen.Error())
	s.must(writer.Close())
	s.waitForName("slow.log.COMPLETED")
	r.waitForNoTrouble()
}

func TestARefusedProbeIsNotTakenForNoWriter(t *testing.T) {
	s := newSpool(t)
	s.put("a.log", "a\n")
	f, err := os.Open(s.path("a.log"))
	s.must(err)
	defer f.Close()
	if got := probeWriters(f); got != noWriters {
		t.Errorf("the owner was told %d", got)
	}
	// Only root can become a stranger to its file. Anybody is refused a lease on a folder.
	if os.Geteuid() != 0 {
		f, err = os.Open(string(s.Dir))
		s.must(err)
		defer f.Close()
	}
	dropRoot(t)
	if got := probeWriters(f); got != writersUnknown {
		t.Errorf("a refusal gave %d", got)
	}
}
