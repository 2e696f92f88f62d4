package tail

import (
	"cmp"
	"crypto/rand"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

const (
	// tellingBytes is so much equal content that it is no mere banner, whatever the files are called.
	tellingBytes = 4 << 10
	// archivePatience is how long an archive may be unreadable, while it is written, before that is news.
	archivePatience = 5 * time.Second
)

// identifyAll gives each file that has content a stream. It reports whether a file is still to be
// looked at, which may be what an orphan waits for.
func (s *source) identifyAll(files []*file) (undecided bool) {
	files = slices.DeleteFunc(files, func(f *file) bool { return f.seen == f.checked && f.trouble == nil })
	// An original is identified before its copies, and a rotated file before its archive.
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(len(a.location)-len(b.location), cmp.Compare(a.location, b.location))
	})
	var found []*stream
	for _, f := range files {
		switch {
		case s.files[f.inode] != f || s.isHistory(f) && !s.hasKin(f, (*stream).awaitsCopy):
		case s.hasKin(f, (*stream).isInDoubt):
			undecided = true // what that file turns out to hold may come before this one
		case s.isBeingPacked(f):
			undecided = true // unpacking it is dear, and would fail
			s.scanSoon()
		case !disk.IsArchive(f.location) || f.seen != f.checked:
			if s.setTrouble(f, s.identify(f)); f.stream != nil {
				found = append(found, f.stream)
			}
			s.trimHandles()
		}
	}
	s.lineUp(found)
	return undecided
}

// lineUp puts new streams in the order of their lines: the oldest first and, where times are equal, a
// rotated one before the one that took its name.
func (s *source) lineUp(found []*stream) {
	slices.Reverse(found)
	slices.SortStableFunc(found, func(a, b *stream) int { return cmp.Compare(a.former.info.Modified, b.former.info.Modified) })
	for _, copies := range []bool{false, true} {
		for _, st := range found {
			if copies == (st.original != nil) {
				s.join(st)
			}
		}
	}
}

// isHistory reports whether a file is of use only as the copy of a stream: nobody asked for it, and
// it was not written while we were following its name.
func (s *source) isHistory(f *file) bool {
	return f.ignored || !f.matched && f.seen.Modified < s.since
}

func (s *source) isBeingPacked(f *file) bool {
	return disk.IsArchive(f.location) && f.changedAt.Equal(s.now) && (f.unfinished || s.byLocation[stem(f.location)] != nil)
}

func (s *source) hasKin(f *file, such func(*stream) bool) bool {
	family := familyOf(f.location)
	return slices.ContainsFunc(s.kin[filepath.Base(family)], func(st *stream) bool { return st.family == family && such(st) })
}

func (s *source) identify(f *file) error {
	print, err := s.fingerprint(f)
	if err != nil || print.isEmpty() {
		return err
	}
	original, err := s.originalOf(f, print)
	if err != nil {
		f.checked = disk.Info{}
		return err
	}
	if original != nil {
		original = cmp.Or(original.original, original)
	} else if s.isHistory(f) {
		return nil
	}
	st := &stream{
		name: "tail:" + rand.Text(), path: f.path, family: familyOf(f.location),
		print: print, end: print.End, firstModified: f.seen.Modified, measured: true, original: original,
	}
	if st.skipTo(lines.Position{Offset: print.Start}); original != nil || s.startsAtEnd(f) {
		st.skipTo(lines.Position{Offset: print.End, Mark: markOf(f.content)})
	}
	s.attach(st, f)
	s.relate(st)
	return nil
}

func (s *source) startsAtEnd(f *file) bool {
	return s.firstStart && s.settings.StartAt == startAtEnd ||
		s.settings.IgnoreOlder > 0 && s.now.Sub(f.seen.ModifiedAt()) > s.settings.IgnoreOlder
}

// fingerprint samples what f holds now.
func (s *source) fingerprint(f *file) (print fingerprint, err error) {
	if err := s.open(f); err != nil {
		return print, err
	}
	now, err := s.statOpen(f.handle)
	if s.note(f, now); err != nil || now.Size == 0 {
		f.checked = now
		return print, err
	}
	start, found, err := s.textStart(f.content)
	packed, isArchive := f.content.(*archive)
	switch {
	case found && isArchive:
		print, err = packed.fingerprint(start)
	case found && now.Size > start:
		print, err = fingerprint{Start: start, End: start}.extended(f.content, now.Size)
	}
	if f.unfinished = err != nil && isArchive; f.unfinished && s.now.Sub(now.ModifiedAt()) < archivePatience {
		return fingerprint{}, nil
	}
	// A corrupt archive is tried again only when it changes, and a file that shrank under us at once.
	if isArchive || err == nil && (!found || !print.isEmpty()) {
		f.checked = now
	}
	return print, err
}

// originalOf returns the stream that f is a copy of, or nil.
//
// Files that begin alike look like copies until they differ. So more than equal content is asked for:
// a name that rotation gives or, where a stream has lost its file, some sign that the file was moved.
func (s *source) originalOf(f *file, print fingerprint) (*stream, error) {
	relatives := s.relativesOf(f, print)
	for _, st := range relatives {
		if is, err := s.isCopy(f, print, st); is || err != nil {
			return st, err
		}
	}
	if st, err := s.movedTo(f, print); st != nil {
		return st, err
	}
	for _, st := range relatives {
		if isEarlyCopy(f, print, st) {
			return st, nil
		}
	}
	return nil, nil
}

// movedTo returns the stream whose file was deleted, and moved to f.
func (s *source) movedTo(f *file, print fingerprint) (*stream, error) {
	candidates := slices.Collect(maps.Keys(s.orphans))
	for pinned := range s.opened {
		if pinned.seen.Deleted && pinned.stream != nil {
			candidates = append(candidates, pinned.stream)
		}
	}
	for _, st := range candidates {
		if !st.mayHaveCopy(print) || !wasMoved(st, f) {
			continue
		}
		is, err := reachesPast(f, print, st.print)
		if is && st.file != nil {
			s.forget(st.file)
		}
		if is || err != nil {
			return st, err
		}
	}
	return nil, nil
}

// relativesOf returns the streams that f could be a rotated copy of, the newest first.
func (s *source) relativesOf(f *file, print fingerprint) (relatives []*stream) {
	family := familyOf(f.location)
	if family == f.location {
		return nil
	}
	for _, st := range slices.Backward(s.kin[filepath.Base(family)]) {
		if st.mayHaveCopy(print) && (st.family == family || print.End-print.Start >= tellingBytes) {
			relatives = append(relatives, st)
		}
	}
	return relatives
}

// mayHaveCopy compares marks. The copy of a copy must be just as long, to be the original's too.
func (st *stream) mayHaveCopy(print fingerprint) bool {
	return st.print.agrees(print) && (st.original == nil || st.print.End == print.End)
}

// isCopy compares the end of the shorter content with the other.
func (s *source) isCopy(f *file, print fingerprint, st *stream) (bool, error) {
	// The copy may hold more than we had seen of the original.
	if holder := st.file; holder != nil && s.refresh(holder) {
		if print.End >= st.print.End {
			return st.print.agrees(print) && print.End == st.print.End && print.Last == st.print.Last, nil
		}
		is, err := print.endsIn(holder.content)
		if is || err != nil || s.refresh(holder) { // else it was truncated just now
			return is, err
		}
	}
	return reachesPast(f, print, st.print)
}

// isEarlyCopy is for copytruncate, where the original gains lines after the copy is made. Then nothing
// is left of it to compare the copy's end with, and the marks and the times must do.
func isEarlyCopy(f *file, print fingerprint, st *stream) bool {
	truncated := st.file == nil || st.isInDoubt()
	return truncated && print.End < st.print.End && len(print.Marks) > 0 &&
		st.firstModified <= f.seen.Modified && f.seen.Modified <= st.former.info.Modified
}

// reachesPast reports whether f holds all that another fingerprint was taken from.
func reachesPast(f *file, print, other fingerprint) (bool, error) {
	if print.End <= other.End {
		return print.End == other.End && print.Last == other.Last, nil
	}
	return other.endsIn(f.content)
}

// wasMoved reports whether there is a sign, beside equal content, that f is an orphan's file.
func wasMoved(st *stream, f *file) bool {
	was := st.former
	return st.print.End-st.print.Start >= tellingBytes ||
		inodeOf(was.info) == f.inode && was.born == f.born ||
		was.info.Modified == f.seen.Modified && filepath.Base(was.location) == filepath.Base(f.location) ||
		st.path == f.path && (was.info.Device != f.seen.Device || was.folder != disk.IdentityAt(filepath.Dir(f.location)))
}
