package tail

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
)

var banner = strings.Repeat("# every file begins with this ..\n", 64)

// eachSetUp runs a test with a glob that matches rotated names and one that doesn't, and with the agent
// running or stopped between before and after.
func eachSetUp(t *testing.T, test func(r *rig, during func(change func()))) {
	for _, glob := range []string{"app.log", "app.log*"} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stopped %t", glob, stopped), func(t *testing.T) {
				r := newRig(t, glob).start()
				test(r, func(change func()) {
					if stopped {
						r.stop()
						defer r.start()
					}
					change()
				})
				if lost := r.counter("lost_bytes"); lost != 0 {
					t.Errorf("%d bytes were counted as lost", lost)
				}
			})
		}
	}
}

func TestHandlesThatAreClosedToSpareAreNeverThoseOfDeletedFiles(t *testing.T) {
	r := newRig(t, "*.log")
	const limit = 32
	for i := range limit {
		r.append(fmt.Sprintf("%d.log", i), numbered(i+1, i+1))
	}
	r.start().maxOpen = limit
	for i := range limit {
		r.remove(fmt.Sprintf("%d.log", i))
	}
	r.append("new.log", numbered(limit+1, limit+1))
	if r.catchUp(); len(r.bodies()) != limit+1 || r.counter("lost_bytes") != 0 {
		t.Errorf("%d lines arrived, and %d bytes are lost", len(r.bodies()), r.counter("lost_bytes"))
	}
}

func TestRenameWithLateWrites(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 100))
		r.catchUp()
		during(func() {
			r.rename("app.log", "app.log.1")
			r.append("app.log.1", numbered(101, 110))
			r.append("app.log", numbered(111, 120))
		})
		r.catchUp()
		r.append("app.log.1", numbered(121, 121))
		r.expect(numbered(1, 121))
	})
}

func TestCopyOfWhatWasReadIsNotSentAgain(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 1000))
		r.catchUp()
		during(func() {
			r.copy("app.log", "app.log.1")
			r.overwrite("app.log", numbered(1001, 1010))
		})
		r.after(2 * orphanMemory)
		r.restart()
		r.expect(numbered(1, 1010))
	})
}

func TestUnreadPartComesFromTheCopyOrItsArchive(t *testing.T) {
	for _, compress := range []bool{false, true} {
		eachSetUp(t, func(r *rig, during func(func())) {
			r.append("app.log", numbered(1, 400))
			r.catchUp()
			during(func() {
				r.append("app.log", numbered(401, 1000))
				r.copy("app.log", "app.log-20260102")
				r.overwrite("app.log", numbered(1001, 3000))
				if compress {
					r.compress("app.log-20260102", func() {})
				}
			})
			r.expect(numbered(1, 3000))
		})
	}
}

func TestWriterThatKeepsItsOffsetLeavesNoZerosInAnEvent(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 5000))
		r.catchUp()
		during(func() {
			r.copy("app.log", "app.log.1")
			r.writeAt("app.log", os.O_TRUNC, int64(len(numbered(1, 5000))), numbered(5001, 5002))
		})
		r.expect(numbered(1, 5002))
	})
}

func TestGenerationsThatCameAndWentUnseenAreReadInOrder(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 10))
		r.catchUp()
		during(func() {
			r.append("app.log", numbered(11, 20))
			r.rename("app.log", "app.log.3")
			r.compress("app.log.3", func() {})
			r.append("app.log.2", numbered(21, 30))
			r.compress("app.log.2", func() {})
			r.append("app.log.1", numbered(31, 40))
			r.append("app.log", numbered(41, 50))
		})
		r.expect(numbered(1, 50))
	})
}

func TestFilesRotatedBeforeTheFirstStartOrMerelyAlikeInNameAreLeftAlone(t *testing.T) {
	r := newRig(t, "app.log")
	r.append("app.log.1", "history\n")
	r.start()
	r.append("app-2.log", "another\n")
	r.append("app.log.lock", "another\n")
	r.append("app.log", "new\n")
	r.expect("new\n")
}

func TestRenameToAnyNameIsFollowed(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 10))
		r.catchUp()
		during(func() {
			r.rename("app.log", "yesterday")
			r.append("yesterday", numbered(11, 20))
		})
		r.expect(numbered(1, 20))
	})
}

func TestOtherContentOnTheSameInodeIsReadFromItsStart(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", banner+numbered(1, 1000))
		r.catchUp()
		during(func() { r.overwrite("app.log", banner+numbered(2001, 4000)) })
		r.expect(banner, numbered(1, 1000), banner, numbered(2001, 4000))
	})
}

func TestNewFileThatRepeatsAllOfASmallOldOneIsSentWhole(t *testing.T) {
	r := newRig(t, "app.log").start()
	r.append("app.log", "starting\n")
	r.catchUp()
	r.append("new", "starting\nready\n")
	r.rename("new", "app.log")
	r.after(deletedLinger)
	r.expect("starting\nstarting\nready\n")
}

func TestFilesThatBeginAlikeAreEachSentWhole(t *testing.T) {
	for _, other := range []string{"other.log", "worker.1.log"} {
		r := newRig(t, "*.log").start()
		r.append("worker.log", banner)
		r.append(other, banner)
		r.catchUp()
		r.append("worker.log", numbered(1, 5))
		r.append(other, numbered(6, 10))
		r.catchUp()
		r.restart()
		r.catchUp()
		got := map[string]string{}
		for _, e := range r.out.Events() {
			got[e.Headers["basename"]] += e.Body + "\n"
		}
		if got["worker.log"] != banner+numbered(1, 5) || got[other] != banner+numbered(6, 10) {
			t.Errorf("%s: got %s and %s", other, outline(got["worker.log"]), outline(got[other]))
		}
	}
}

func TestTinyFileArrivesAtOnceAndNotAgainAsItGrows(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("a.log", "a\n")
	r.expect("a\n")
	r.restart()
	r.append("a.log", numbered(1, 500))
	r.expect("a\n", numbered(1, 500))
}

func TestMoveToAnotherDiskResumes(t *testing.T) {
	eachSetUp(t, func(r *rig, during func(func())) {
		r.append("app.log", numbered(1, 3))
		r.catchUp()
		during(func() {
			r.moveToAnotherDisk()
			r.append("app.log", numbered(4, 6))
		})
		r.after(deletedLinger)
		r.expect(numbered(1, 6))
	})
}

func TestLinkThatIsPointedElsewhereAndBack(t *testing.T) {
	r := newRig(t, "current").start()
	point := func(target string) {
		must(t, os.Symlink(r.path(target), r.path("next")))
		r.rename("next", "current")
	}
	r.append("days/one", numbered(1, 2))
	point("days/one")
	r.catchUp()
	r.append("days/one", numbered(3, 4))
	r.append("days/two", numbered(5, 6))
	point("days/two")
	r.after(time.Hour)
	r.restart()
	point("days/one")
	r.append("days/one", numbered(7, 8))
	r.expect(numbered(1, 8))
	if file := r.out.Events()[5].Headers["file"]; file != r.path("current") {
		t.Errorf("the file is called %s", file)
	}
}

func TestTargetOfALinkIsFollowedThroughItsOwnRotation(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("pod/0.log", numbered(1, 2))
	must(t, os.Symlink("pod/0.log", r.path("app.log")))
	r.catchUp()
	r.stop()
	r.append("pod/0.log", numbered(3, 4))
	r.rename("pod/0.log", "pod/0.log.20260102-030405")
	r.compress("pod/0.log.20260102-030405", func() {})
	r.append("pod/0.log", numbered(5, 6))
	r.start().expect(numbered(1, 6))
}

func TestSizeThatIsReportedTooLowIsNoTruncation(t *testing.T) {
	r := startWithLines(t, "app.log", 1000)
	r.catchUp()
	lie := func(info disk.Info, err error) (disk.Info, error) { info.Size = 10; return info, err }
	r.stat = func(path string) (disk.Info, error) { return lie(disk.At(path)) }
	r.statOpen = func(f *os.File) (disk.Info, error) { return lie(disk.Of(f)) }
	r.after(time.Minute)
	r.stat, r.statOpen = disk.At, disk.Of

	// A stale cache cuts reads short too.
	must(t, os.Truncate(r.path("app.log"), int64(len(numbered(1, 500)))))
	r.catchUp()
	r.append("app.log", numbered(501, 1001))
	r.expect(numbered(1, 1001))
}

func TestWhatIsTrulyGoneIsCountedWithItsRange(t *testing.T) {
	r := startWithLines(t, "app.log", 400)
	r.catchUp()
	r.append("app.log", strings.Repeat("xxxxx\n", 1000))
	r.watchOnly()
	if done, total := r.env.Status.Progress(); total-done != 6000 {
		t.Errorf("the lag is shown as %d of %d", done, total)
	}
	r.overwrite("app.log", numbered(401, 402))
	r.expect(numbered(1, 402))
	r.restart()
	r.after(time.Hour)
	if want := r.path("app.log") + " from_offset=4400 to_offset=10400"; r.counter("lost_bytes") != 6000 || !strings.Contains(r.out.Log(), want) {
		t.Errorf("%d bytes lost; log: %s", r.counter("lost_bytes"), r.out.Log())
	}
}

func TestDeletedFilesAreHeldUpToTheCapAndLetGoOnceRead(t *testing.T) {
	const fileBytes = 1100
	r := newRig(t, "app.log")
	r.settings.MaxPinnedSize = 20 * fileBytes
	r.start()
	for i := range 50 {
		r.append("app.log", numbered(i*100, i*100+99))
		r.watchOnly()
		r.remove("app.log")
	}
	r.watchOnly()
	if pinned, lost := r.counter("pinned_bytes"), r.counter("lost_bytes"); pinned != 20*fileBytes || lost != 30*fileBytes {
		t.Errorf("%d bytes pinned and %d lost", pinned, lost)
	}
	r.expect(numbered(3000, 4999))
	r.after(deletedLinger)
	r.after(orphanMemory)
	if left := len(r.opened) + len(r.files) + len(r.streams) + len(r.kin) + len(r.newest); left > 0 || r.counter("pinned_bytes") != 0 {
		t.Errorf("%d things are still remembered, and %d bytes pinned", left, r.counter("pinned_bytes"))
	}
}

func TestACopyThatIsFinishedWhileItIsComparedIsNoNewFile(t *testing.T) {
	r := startWithLines(t, "app.log", 1000)
	r.catchUp()
	r.overwrite("app.log.1", numbered(1, 600))
	halfSeen := false
	r.statOpen = func(f *os.File) (disk.Info, error) {
		if halfSeen && f.Name() == r.path("app.log") {
			r.statOpen = disk.Of
			r.append("app.log.1", numbered(601, 1000))
			r.overwrite("app.log", "")
		}
		halfSeen = halfSeen || f.Name() == r.path("app.log.1")
		return disk.Of(f)
	}
	r.catchUp()
	if r.content("app.log") != "" {
		t.Fatal("the copy was never compared with its original")
	}
	r.append("app.log", numbered(1001, 1002))
	r.expect(numbered(1, 1002))
}
