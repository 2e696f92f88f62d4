package spooldir

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/sources/internal/lines"
)

const frame = "\n\tat a.B.c(B.java:1)"

func newJavaSpool(t *testing.T) *spool {
	s := newSpool(t)
	s.Charset, s.Multiline = "GBK", &lines.Multiline{Preset: "java", Timeout: time.Nanosecond}
	return s
}

func TestAHeldTraceWaitsForItsFileThroughAStallAndARestart(t *testing.T) {
	t.Parallel()
	s := newJavaSpool(t)
	s.Settle = time.Hour
	s.write("a.log", "before\nERROR \xCF\xB5\xCD\xB3"+frame+"\n")
	r := s.startHeld()
	r.waitForBody("before")
	s.append("a.log", frame[1:]+"\n")
	r.Release()
	s.waitFor("the cursor", func() bool { saved := s.saved(); return len(saved) == 1 && saved[0].Offset == 7 })
	r.kill()
	r.want("before")

	s.append("a.log", frame[1:])
	s.Settle = 0
	s.once().want("ERROR 系统" + strings.Repeat(frame, 3))
	s.wantNames("a.log.COMPLETED")
}

func TestReadingResumesInsideASplitTrace(t *testing.T) {
	t.Parallel()
	s := newJavaSpool(t)
	s.put("a.log", "ERROR"+strings.Repeat(frame, 60_000))
	rest := s.crashAfterOneBatch(3)
	r := s.once()
	if r.want(rest[0].Body, rest[1].Body); r.Events()[0].Headers["split"] != "middle" {
		t.Errorf("resumed with %v", r.Events()[0].Headers)
	}
}

func TestATraceBeforeTheFaultOfAnArchiveIsShipped(t *testing.T) {
	t.Parallel()
	s := newJavaSpool(t)
	packed := gzipped("ERROR" + frame + "\n")
	s.put("a.gz", packed[:len(packed)-4])
	r := s.start()
	r.waitForTrouble("corrupt")
	r.want("ERROR" + frame)
}
