package spooldir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/board"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/pace"
)

// plan queues the listed files that are due a pass, and finishes those that are delivered.
func (s *source) plan(found listing) {
	var due []*file
	for path := range found.files {
		switch f := s.files[path]; {
		case s.env.Once && f.trouble != nil:
			// A single run tries a file once.
		case f.phase != waiting:
			s.finishIfDelivered(f)
			s.endLingeringIfDue(f)
		case f.dueAt().After(time.Now()):
			s.scanBy(f.dueAt())
		default:
			due = append(due, f)
		}
	}
	if !s.env.Once {
		due = s.withoutPossibleOvertakers(due)
	}
	s.queue.addAll(due)
}

// withoutPossibleOvertakers leaves some new files for the next scan. A listing can miss a file that
// arrives while it runs, and yet show a later one; it is sure to be complete only up to a file that
// an earlier listing showed too.
func (s *source) withoutPossibleOvertakers(due []*file) []*file {
	var sureUpTo *file
	for _, f := range due {
		if f.listedBefore && f.looked == (disk.Stamp{}) && (sureUpTo == nil || s.queue.compare(f, sureUpTo) > 0) {
			sureUpTo = f
		}
	}
	return slices.DeleteFunc(due, func(f *file) bool {
		wait := !f.listedBefore && (sureUpTo == nil || s.queue.compare(f, sureUpTo) > 0)
		if f.listedBefore = true; wait {
			s.scanBy(time.Now())
		}
		return wait
	})
}

// dueAt returns when a waiting file is next worth a pass.
func (f *file) dueAt() time.Time {
	if f.seen == f.looked && f.trouble == nil && f.settleAt.After(f.nextPassAt) {
		return f.settleAt
	}
	return f.nextPassAt
}

// conclude acts on what a pass found.
func (s *source) conclude(o outcome) {
	f := o.file
	f.phase, s.unsaved = waiting, true
	if disk.IsGone(o.err) {
		s.scanBy(time.Now()) // which tells a rename from a removal
		return
	}
	s.setTrouble(f, o.err)
	// Each pass over a growing file checks all that was sent, so a large one gets fewer.
	f.nextPassAt = pace.Next(o.checkTime, 0)
	if o.stamp != (disk.Stamp{}) {
		s.observe(f, o.stamp)
		f.looked = o.stamp
	}
	s.showWait(f, o.whyWait())
	switch {
	case isBadArchive(o.err):
		f.phase = corrupt
	case o.err != nil:
		f.looked, f.nextPassAt = disk.Stamp{}, f.nextPassAt.Add(pollInterval)
	case o.complete:
		f.phase = shipped
		s.finishIfDelivered(f)
	case o.hasWriter && !time.Now().Before(f.settleAt):
		s.tellOfWriter(f)
	default:
		s.scanBy(f.dueAt())
	}
}

// takeCommits finishes the files that commits have completed.
func (s *source) takeCommits() {
	for _, f := range s.commits.take() {
		s.unsaved = true
		if s.files[f.path] == f {
			s.finishIfDelivered(f)
		}
	}
}

func (s *source) finishIfDelivered(f *file) {
	if f.phase != shipped || !f.isDelivered() {
		return
	}
	if f.lingers() {
		f.phase = kept
	} else if err := s.finish(f); err != nil {
		s.failedToFinish(f, err)
	} else {
		s.env.Status.Count("finished_files", 1)
	}
}

// finish does what when_done says, as far as is safe yet.
func (s *source) finish(f *file) (err error) {
	switch {
	case s.settings.WhenDone == keepWhenDone:
		f.phase = kept
		return nil
	case !s.isLingerOver(f) && s.mayHideWriter(f.path):
		return s.beginLingering(f)
	case s.settings.WhenDone == deleteWhenDone:
		err = s.remove(f)
	default:
		_, err = s.rename(f)
	}
	if err == nil {
		s.release(f)
	}
	return err
}

func (s *source) remove(f *file) error { return s.dispose(f, os.Remove) }

// rename returns the file's new full path.
func (s *source) rename(f *file) (donePath string, err error) {
	err = s.dispose(f, func(from string) (err error) {
		donePath, err = markDone(from, s.folder.fullPath(f.path), s.settings.DoneSuffix)
		return err
	})
	return donePath, err
}

func (s *source) dispose(f *file, how func(from string) error) error {
	path := s.folder.fullPath(f.path)
	s.unsynced[filepath.Dir(path)] = true
	return finishFile(path, f.looked, how)
}

// release forgets a finished file.
func (s *source) release(f *file) {
	s.forget(f)
	s.finishedBytes += f.seen.Size
	row := f.progress()
	row.State = board.Finished
	s.board.Retire(row)
}

func (s *source) failedToFinish(f *file, err error) {
	if !errors.Is(err, errChanged) && !disk.IsGone(err) {
		s.setTrouble(f, err)
		return
	}
	f.phase, s.unsaved = waiting, true
	f.locked(func() { f.stream.proven = false })
	s.scanBy(time.Now())
}

// setTrouble shows why a file can't be read or finished; nil ends that.
func (s *source) setTrouble(f *file, err error) {
	if err != nil || f.trouble != nil {
		f.trouble = err
		s.env.Status.Report("shipping "+s.folder.fullPath(f.path), err)
	}
}
