package spooldir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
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
	f.nextPassAt = time.Now().Add(idleFactor * o.checkTime)
	if o.stamp != (disk.Stamp{}) {
		s.observe(f, o.stamp)
		f.looked = o.stamp
	}
	switch {
	case errors.Is(o.err, errCorrupt):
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

func (s *source) tellOfWriter(f *file) {
	if !f.toldOfWriter {
		f.toldOfWriter = true
		s.env.Log.Info("waiting for a file's writer to close it", "file", s.folder.fullPath(f.path))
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
	switch err := s.finish(f); {
	case errors.Is(err, errChanged) || disk.IsGone(err):
		f.phase, s.unsaved = waiting, true
		f.locked(func() { f.stream.proven = false })
		s.scanBy(time.Now())
	case err != nil:
		s.setTrouble(f, err)
	case s.settings.WhenDone == keepWhenDone:
		f.phase = kept
		s.env.Status.Count("finished_files", 1)
	default:
		s.forget(f)
		s.finishedBytes += f.seen.Size
		s.unsynced[filepath.Dir(s.folder.fullPath(f.path))] = true
		s.env.Status.Count("finished_files", 1)
	}
}

// finish does what when_done says.
func (s *source) finish(f *file) error {
	path := s.folder.fullPath(f.path)
	switch s.settings.WhenDone {
	case keepWhenDone:
		return nil
	case deleteWhenDone:
		return finishFile(path, f.looked, os.Remove)
	}
	return finishFile(path, f.looked, func(from string) error { return markDone(from, path, s.settings.DoneSuffix) })
}

// setTrouble shows why a file can't be read or finished; nil ends that.
func (s *source) setTrouble(f *file, err error) {
	if err != nil || f.trouble != nil {
		f.trouble = err
		s.env.Status.Report("shipping "+s.folder.fullPath(f.path), err)
	}
}
