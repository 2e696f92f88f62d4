package spooldir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestASingleRunShipsOldFilesWithoutWaitingForSettle(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Charset, s.Settle = "GBK", time.Hour
	s.put("系统 日志.log", "\xCF\xB5\xCD\xB3\r\n\nno newline")
	s.put("empty.log", "")
	s.put("emoji.log", "\x94\x39\xFC\x36\n")
	r := s.once()
	r.want("系统", "", "no newline", "😀")
	s.wantNames("emoji.log.COMPLETED", "empty.log.COMPLETED", "系统 日志.log.COMPLETED")
	if h := r.Events()[2].Headers; h["file"] != s.path("系统 日志.log") || h["basename"] != "系统 日志.log" || h["offset"] != "7" {
		t.Errorf("the headers are %v", h)
	}
	if done, total := r.env.Status.Progress(); done != 22 || total != 22 || r.counter("finished_files") != 3 || len(s.saved()) != 0 {
		t.Errorf("progress %d of %d, counters %v, cursor %v", done, total, r.env.Status.Counters(), s.saved())
	}
}

func TestASingleRunKeepsTheOrderOfFilesThatMustFirstSettle(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Order, s.Settle = byName, 300*time.Millisecond
	s.write("a.log", "1\n2")
	s.write("b.gz", gzipped("3\n"))
	s.write("c.log", "4\n")
	s.once().want("1", "2", "3", "4")
}

func TestASingleRunLeavesLaterFiles(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("a.log", "a\n")
	r := s.prepare(true)
	r.Hold()
	r.start().waitForBody("a")
	s.put("later.log", "later\n")
	s.append("a.log", "more\n") // which takes another scan
	r.Release()
	s.waitForName("a.log.COMPLETED")
	r.stop()
	r.want("a", "more")
}

func TestFilesGoInTheOrderAskedFor(t *testing.T) {
	t.Parallel()
	for order, want := range map[string]string{oldestFirst: "b c a", youngestFirst: "a c b", byName: "a b c"} {
		s := newSpool(t)
		s.Order = order
		for _, name := range []string{"b", "c", "a"} {
			s.put(name, name)
		}
		s.once().want(strings.Fields(want)...)
	}
}

func TestOnlyTheFilesAskedForAreRead(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Include, s.Ignore, s.IgnoreRegex = []string{"*.{log,tmp}", "x*"}, []string{"*.tmp", "old"}, `^\d`
	for _, name := range []string{"a.log", "a.tmp", "a.txt", ".a.log", "1.log", "x.COMPLETED", "x", "sub/in/b.log", "old/c.log", ".git/d.log"} {
		s.put(name, name)
	}
	s.once().want("a.log", "x")
	s.Recursive = true
	s.once().want("sub/in/b.log")
}

func TestTheDataDirectoryIsNeverShipped(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Recursive, s.data = true, s.path("data")
	s.put("data/channels/wal/0001", "the agent's own\n")
	s.must(os.Symlink("data/channels/wal/0001", s.path("link")))
	s.put("other/data/a.log", "a\n")
	s.once().want("a")
	s.data = string(s.Dir)
	if _, err := s.open(true); err == nil || !strings.Contains(err.Error(), "dir is the data directory") {
		t.Errorf("got %v", err)
	}
}

func TestLinksToFilesAreFollowedAndOtherOdditiesSkipped(t *testing.T) {
	t.Parallel()
	s, outside := newSpool(t), newSpool(t)
	s.Recursive, s.WhenDone = true, deleteWhenDone
	outside.put("target", "linked\n")
	s.put("a.log", "a\n")
	s.must(syscall.Mkfifo(s.path("fifo"), 0o600))
	for link, target := range map[string]string{
		"link": outside.path("target"), "folder": string(outside.Dir), "dangling": "nowhere", "loop": "loop", "latest": "a.log",
	} {
		s.must(os.Symlink(target, s.path(link)))
	}
	s.Order = byName
	r := s.once()
	r.want("a", "linked")
	r.wantLog("skipping a file", 5)
	s.wantNames("dangling", "fifo", "folder", "latest", "loop")
	outside.wantNames("target")
}

func TestFilesAndFoldersThatComeLaterAreShipped(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Recursive, s.Dir = true, component.Path(s.path("missing"))
	if err := s.prepare(true).toEnd(); err == nil || !strings.Contains(err.Error(), "missing: no such file") {
		t.Errorf("a single run gave %v", err)
	}
	r := s.start()
	r.waitForTrouble("missing")
	s.put("a.log", "a")
	r.waitForBody("a")
	s.put("sub/b.log", "b")
	s.waitForName("sub/b.log.COMPLETED")
	r.waitForNoTrouble()
	r.want("a", "b")
}

func TestAnUnreadableFileStopsNoOtherAndIsTriedAgain(t *testing.T) {
	dropRoot(t)
	s := newSpool(t)
	s.put("locked.log", "locked\n")
	s.must(os.Chmod(s.path("locked.log"), 0))
	s.put("good.log", "good\n")
	single := s.prepare(true)
	if err := single.toEnd(); err == nil || !strings.Contains(err.Error(), "locked.log: permission denied") {
		t.Errorf("a single run gave %v", err)
	}
	single.want("good")
	r := s.start()
	r.waitForTrouble("locked.log")
	s.must(os.Chmod(s.path("locked.log"), 0o600))
	s.waitForName("locked.log.COMPLETED")
	r.waitForNoTrouble()
	r.want("locked")
}

func TestABadByteStopsNothingAndItsLineCanBeRevised(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Charset, s.OnDecodeError = "UTF-8", lines.DeadLetter
	s.put("gbk.log", "\xD6\xD0\n")
	s.put("good.log", "😀\n")
	r := s.once()
	r.want("😀")
	s.wantNames("gbk.log.COMPLETED", "good.log.COMPLETED")
	s.Charset = "GBK"
	var reviser optional.Reviser = s.prepare(true).source
	revised, err := reviser.Revise(t.Context(), r.Letters()[0])
	s.must(err)
	if got := sourcetest.Events(revised); len(got) != 1 || got[0].Body != "中" || got[0].Headers["basename"] != "gbk.log" {
		t.Errorf("got %+v", got)
	}
}

func TestAFileThatIsNotUTF8IsWarnedOfOnceAsItGrows(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle = time.Hour
	r := s.start()
	for _, line := range []string{"\xD6\xD0", "\xFF"} {
		s.append("gbk.log", line+"\n")
		r.waitForBody(line)
	}
	r.wantLog("not UTF-8", 1)
	r.wantLog("gbk.log", 1)
}

func TestManyFilesOverlapInFlight(t *testing.T) {
	t.Parallel()
	const count = 1000
	s := newSpool(t)
	s.WhenDone = deleteWhenDone
	for i := range count {
		s.write(fmt.Sprint(i), fmt.Sprintln(i))
	}
	r := s.startHeld()
	s.waitFor("all files to be in flight", func() bool { return r.counter("read_bytes") == 3890 })
	if left := len(s.names()); left != count {
		t.Errorf("%d files were finished before their commit", count-left)
	}
	r.Release()
	s.waitFor("all files to be finished", func() bool { return r.counter("finished_files") == count })
	if s.wantNames(); len(r.Events()) != count {
		t.Errorf("got %d events", len(r.Events()))
	}
}

func TestFilesBeyondTheLimitWaitTheirTurn(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = keepWhenDone
	for _, name := range []string{"a", "b", "c"} {
		s.put(name, "line\n")
	}
	r := s.prepare(true)
	r.source.maxUnfinished = 2
	s.must(r.toEnd())
	r.want("line", "line", "line")
}

func TestCheckNamesEachMistakeAndClaimsTheFolder(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*settings){
		`error include: "[a" is not a glob`:            func(s *settings) { s.Include = []string{"[a"} },
		"error include: an empty list":                 func(s *settings) { s.Include = nil },
		`error ignore: "a/*" can never match`:          func(s *settings) { s.Ignore = []string{"a/*"} },
		"error ignore_regex: error parsing regexp":     func(s *settings) { s.IgnoreRegex = "(" },
		`error done_suffix: "" can't end`:              func(s *settings) { s.DoneSuffix = "" },
		`error done_suffix: "/x" can't end`:            func(s *settings) { s.DoneSuffix = "/x" },
		`error include: "*.COMPLETED" can never match`: func(s *settings) { s.Include = []string{"*.COMPLETED"} },
		"unknown charset":                              func(s *settings) { s.Charset = "GKB" },
	} {
		var c sourcetest.Checker
		s := Type().Settings().(*settings)
		change(s)
		if s.Check(&c); !strings.HasPrefix(c.String(), want) || strings.Count(c.String(), "\n") != 1 {
			t.Errorf("got %q, want %q", c.String(), want)
		}
	}
	s, link := newSpool(t), filepath.Join(t.TempDir(), "link")
	s.must(os.Symlink(string(s.Dir), link))
	var direct, linked sourcetest.Checker
	s.Check(&direct)
	s.Dir = component.Path(link)
	if s.Check(&linked); !strings.HasPrefix(direct.String(), "claim dir") || linked.String() != direct.String() {
		t.Errorf("the folder gave %q, and a link to it %q", direct.String(), linked.String())
	}
}

func TestASkippedSubfolderIsToldOfOnce(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Ignore = []string{"old"}
	for _, name := range []string{"sub/a", "old/a", ".git/a"} {
		s.put(name, name)
	}
	r := s.start()
	for _, name := range []string{"1", "2"} {
		s.put(name, name)
		r.waitForBody(name)
	}
	r.wantLog("skipping a subfolder", 1)
	r.wantLog(s.path("sub"), 1)
}

func TestASingleRunShowsALongWaitForSettle(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle = time.Hour
	s.write("a.log", "half")
	s.prepare(true).start().waitForTrouble("a.log:" + errStillChanging.Error())
}
