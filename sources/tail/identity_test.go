package tail

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestLateWriteToAQuietFileThatWasMovedArrives(t *testing.T) {
	r := newRig(t, "app.log").start()
	r.append("app.log", "one\n")
	r.after(2 * time.Minute)
	must(t, os.Mkdir(r.path("old"), 0o700))
	r.rename("app.log", "old/app.log.1")
	r.catchUp()
	r.append("old/app.log.1", "late\n")
	r.expect("one\nlate\n")
}

func TestDatedFilesWithEqualContentAreEachSent(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("job-2026-01-01.log", "backup ok\n")
	r.after(24 * time.Hour)
	r.append("job-2026-01-02.log", "backup ok\n")
	r.after(24 * time.Hour)
	r.remove("job-2026-01-01.log")
	r.after(24 * time.Hour)
	r.expect("backup ok\nbackup ok\n")
}

func TestEventsOfNumberedLiveFilesAreNotJoined(t *testing.T) {
	r := newRig(t, "*.log")
	r.settings.Format = containerFormat
	r.start()
	r.append("10.0.0.1.log", "2026-01-01T00:00:00Z stdout P A-begin \n")
	r.catchUp()
	r.append("10.0.0.2.log", "2026-01-01T00:00:00Z stdout F B-whole\n")
	r.catchUp()
	r.append("10.0.0.1.log", "2026-01-01T00:00:00Z stdout F A-end\n")
	r.expect("B-whole\nA-begin A-end\n")
}

func TestCopyUnderAnyLongerNameGivesTheUnreadPart(t *testing.T) {
	for _, name := range []string{"app.log.bak", "app.log-1", "app.log.2026-01"} {
		t.Run(name, func(t *testing.T) {
			r := startWithLines(t, "app.log", 400)
			r.catchUp()
			r.append("app.log", numbered(401, 1000))
			r.watchOnly()
			r.copy("app.log", name)
			r.overwrite("app.log", numbered(1001, 1010))
			r.expect(numbered(1, 1010))
		})
	}
}

func TestMatchedBackupIsNotSentAgain(t *testing.T) {
	r := startWithLines(t, "app.log*", 1000)
	r.catchUp()
	r.copy("app.log", "app.log.bak")
	r.catchUp()
	r.overwrite("app.log", numbered(1001, 1010))
	r.expect(numbered(1, 1010))
}

func TestFolderThatWasAwayResumes(t *testing.T) {
	r := startWithLines(t, "app.log", 1000)
	r.catchUp()
	r.stop()
	must(t, os.Rename(r.dir, r.dir+".unmounted"))
	r.start().after(61 * time.Second)
	must(t, os.Rename(r.dir+".unmounted", r.dir))
	r.expect(numbered(1, 1000))
}

func TestBacklogIsHeldAfterARestart(t *testing.T) {
	r := startWithLines(t, "app.log", 100)
	r.watchOnly()
	r.rename("app.log", "app.log-20260101")
	r.watchOnly()
	r.restart()
	r.watchOnly()
	r.remove("app.log-20260101")
	r.expect(numbered(1, 100))
}

func TestDamagedCursorLosesNoRotatedFile(t *testing.T) {
	r := startWithLines(t, "app.log", 5)
	r.watchOnly()
	r.rename("app.log", "app.log.1")
	r.append("app.log", numbered(6, 7))
	r.watchOnly()
	r.stop()
	must(t, os.WriteFile(filepath.Join(r.env.StateDir, "cursor"), nil, 0o600))
	r.start().expect(numbered(1, 7))
}

func TestFileThatWasEmptyAtTheStopIsFollowed(t *testing.T) {
	r := newRig(t, "app.log").start()
	r.append("app.log", "")
	r.catchUp()
	r.stop()
	r.append("app.log", "one\n")
	r.rename("app.log", "app.log.bak")
	r.append("app.log", "two\n")
	r.start().expect("one\ntwo\n")
}

func TestArchiveUnderATemporaryNameIsNotSentAsText(t *testing.T) {
	r := newRig(t, "0.log*").start()
	r.append("0.log", numbered(1, 20))
	r.catchUp()
	r.rename("0.log", "0.log.20260102-030405")
	r.catchUp()
	r.overwrite("0.log.20260102-030405.tmp", r.packed("0.log.20260102-030405"))
	r.catchUp()
	r.rename("0.log.20260102-030405.tmp", "0.log.20260102-030405.gz")
	r.remove("0.log.20260102-030405")
	r.after(time.Minute)
	if n := len(r.bodies()); n != 20 {
		t.Fatalf("%d events: %q", n, r.bodies()[20:])
	}
}

func TestQuietFileIsHeldAfterARestart(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("a.log", "one\n")
	r.catchUp()
	r.restart()
	r.catchUp()
	r.append("a.log", "two\n")
	r.remove("a.log")
	r.expect("one\ntwo\n")
}

func TestSiblingIsNotTakenForAnEarlyCopy(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("worker.1.log", "2026-01-01 10:00:00 worker 1 starts\n")
	r.catchUp()
	r.append("worker.2.log", "2026-01-01 10:00:01 w2 failed\n")
	r.append("worker.1.log", "2026-01-01 10:00:02 worker 1 ends\n")
	r.refresh(r.streams[0].file) // as its Write event does
	r.step()
	r.overwrite("worker.1.log", "")
	r.after(time.Minute)
	if n := len(r.bodies()); n != 3 {
		t.Fatalf("%q, log %q", r.bodies(), r.out.Log())
	}
}

func TestDatesInNamesOrderFilesWhoseTimesMislead(t *testing.T) {
	r := newRig(t, "app.log").start()
	r.append("app.log.20261225-100001", numbered(1, 1))
	r.append("app.log.20261225-100002", numbered(2, 2))
	r.append("app.log", numbered(3, 3))
	r.touch("app.log.20261225-100001", r.modified("app.log.20261225-100002").Add(time.Microsecond))
	r.expect(numbered(1, 3))
}

// Renaming and overwriting stands in for a new file that gets the inode of a deleted one.
func TestWhetherALossIsToldOfDoesNotDependOnWhoGetsTheInode(t *testing.T) {
	for deleted, heir := range map[string]string{"app.log.1": "app.log", "app.log": "app.log.2"} {
		r := startWithLines(t, "app.log", 100)
		r.catchUp()
		r.copy("app.log", "app.log.1")
		r.overwrite("app.log", numbered(101, 200))
		r.catchUp()
		r.stop()
		r.rename("app.log", "app.log.2")
		if deleted != "app.log" {
			r.rename(deleted, heir)
		}
		r.overwrite(heir, numbered(201, 300))
		r.start().expect(numbered(1, 300))
		if log := r.out.Log(); strings.Contains(log, "no copy was found") != (deleted == "app.log") {
			t.Errorf("%s was deleted, and %s got its inode; log: %s", deleted, heir, log)
		}
	}
}

func TestFileThatVanishedWhileStoppedIsToldOf(t *testing.T) {
	r := startWithLines(t, "app.log", 100)
	r.catchUp()
	r.stop()
	r.overwrite("app.log", numbered(201, 400))
	r.start().expect(numbered(1, 100), numbered(201, 400))
	if log := r.out.Log(); !strings.Contains(log, "no copy was found") || !strings.Contains(log, "from_offset=1100") {
		t.Errorf("log: %s", log)
	}
}

func TestHalfACopyIsForgottenWithItsOriginal(t *testing.T) {
	r := newRig(t, "*.log*").start()
	r.append("app.log", banner+numbered(1, 1))
	r.append("app.log.1", banner[:1025])
	r.catchUp()
	r.stop()
	r.remove("app.log")
	r.start().kill()
	r.start()
	r.overwrite("app.log.1", "")
	r.moveToAnotherDisk()
	r.after(2 * orphanMemory)
	r.restart()
	r.overwrite("app.log.1", banner+numbered(2, 2))
	r.expect(banner, numbered(1, 1), banner, numbered(2, 2))
}
