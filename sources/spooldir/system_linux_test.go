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
