package tail

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/sources/internal/disk"
)

// tellingBytes is so much equal content that it is no mere banner, whatever the files are called.
const tellingBytes = 4 << 10

// originalOf returns the stream that f is a copy of, or nil.
//
// Files that begin alike look like copies until they differ. So more than equal content is asked for:
// a name that rotation gives or, where a stream has lost its file, some sign that the file was moved.
func (s *source) originalOf(f *file, samples fingerprint) (*stream, error) {
	relatives := s.relativesOf(f, samples)
	for _, st := range relatives {
		if is, err := s.isCopy(f, samples, st); is || err != nil {
			return st, err
		}
	}
	if st, err := s.movedTo(f, samples); st != nil {
		return st, err
	}
	for _, st := range relatives {
		if !isEarlyCopy(f, samples, st) {
			continue
		}
		// A copy that was made after the stream was first seen holds all that it had then.
		first := fingerprint{Start: samples.Start, End: st.firstEnd, Last: st.firstLast}
		if is, err := reachesPast(f, samples, first); is || err != nil {
			return st, err
		}
	}
	return nil, nil
}

// movedTo returns the stream whose file was deleted, and moved to f.
func (s *source) movedTo(f *file, samples fingerprint) (*stream, error) {
	candidates := slices.Collect(maps.Keys(s.orphans))
	for pinned := range s.opened {
		if pinned.seen.Deleted && pinned.stream != nil {
			candidates = append(candidates, pinned.stream)
		}
	}
	for _, st := range candidates {
		if !st.mayHaveCopy(samples) || !wasMoved(st, f) {
			continue
		}
		is, err := reachesPast(f, samples, st.samples)
		if is && st.file != nil {
			s.forget(st.file)
		}
		if is || err != nil {
			return st, err
		}
	}
	return nil, nil
}

// relativesOf returns the streams that f could be a rotated copy of, the newest first. Two files with
// different numbers or dates are no such pair, unless one is an archive, which is made as numbers shift.
func (s *source) relativesOf(f *file, samples fingerprint) []*stream {
	return slices.DeleteFunc(s.kinOf(f), func(st *stream) bool {
		return !st.mayHaveCopy(samples) ||
			!disk.IsArchive(f.location) && !derivesFrom(f.location, st.former.location) && !derivesFrom(f.location, st.path) ||
			!st.liesBeside(f) && samples.End-samples.Start < tellingBytes
	})
}

// mayHaveCopy compares marks. The copy of a copy must be just as long, to be the original's too.
func (st *stream) mayHaveCopy(samples fingerprint) bool {
	return st.samples.agrees(samples) && (st.original == nil || st.samples.End == samples.End)
}

// isCopy compares the end of the shorter content with the other.
func (s *source) isCopy(f *file, samples fingerprint, st *stream) (bool, error) {
	// The copy may hold more than we had seen of the original.
	if holder := st.file; holder != nil && s.refresh(holder) {
		if samples.End >= st.samples.End {
			return st.samples.agrees(samples) && samples.End == st.samples.End && samples.Last == st.samples.Last, nil
		}
		is, err := samples.endsIn(holder.content)
		if is || err != nil || s.refresh(holder) { // else it was truncated just now
			return is, err
		}
	}
	return reachesPast(f, samples, st.samples)
}

// isEarlyCopy is for copytruncate, where the original gains lines after the copy is made. Then nothing
// is left of it to compare the copy's end with, and the marks and the times must do.
func isEarlyCopy(f *file, samples fingerprint, st *stream) bool {
	truncated := st.file == nil || st.isInDoubt()
	return truncated && st.firstEnd > samples.Start && samples.End < st.samples.End &&
		st.firstModified <= f.seen.Modified && f.seen.Modified <= st.former.info.Modified
}

// reachesPast reports whether f holds all that another fingerprint was taken from.
func reachesPast(f *file, samples, other fingerprint) (bool, error) {
	if samples.End <= other.End {
		return samples.End == other.End && samples.Last == other.Last, nil
	}
	return other.endsIn(f.content)
}

// wasMoved reports whether there is a sign, beside equal content, that f is an orphan's file.
func wasMoved(st *stream, f *file) bool {
	was := st.former
	return st.samples.End-st.samples.Start >= tellingBytes ||
		inodeOf(was.info) == f.inode && was.born == f.born ||
		was.info.Modified == f.seen.Modified ||
		lanesOf(st.path)[0] == lanesOf(f.path)[0] && (was.info.Device != f.seen.Device || was.folder != disk.IdentityAt(filepath.Dir(f.location)))
}

// kinOf returns the streams that had a name like f's, in any folder, the newest first.
func (s *source) kinOf(f *file) (kin []*stream) {
	name := filepath.Base(f.location)
	families := []string{familyOf(name)}
	for _, beginning := range beginnings(name) {
		if family := familyOf(beginning); !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	for _, family := range families {
		kin = append(kin, s.kin[family]...)
	}
	slices.Reverse(kin)
	return kin
}

func (s *source) hasKin(f *file, such func(*stream) bool) bool {
	return slices.ContainsFunc(s.kinOf(f), func(st *stream) bool { return such(st) && st.liesBeside(f) })
}

func (st *stream) liesBeside(f *file) bool {
	return filepath.Dir(st.family) == filepath.Dir(f.location)
}
