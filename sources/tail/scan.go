package tail

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
)

const (
	// maxFiles bounds the files that one source follows.
	maxFiles = 100_000
	// How long a file that has been read to its end is held open for late writes, once no name that we
	// know leads to it. A deleted one takes disk space meanwhile.
	deletedLinger = 5 * time.Second
	movedLinger   = time.Minute
)

var errTooManyFiles = fmt.Errorf("more than %d files match, and further ones wait; narrow paths, or add to ignore", maxFiles)

// scan brings all that is known of files and streams up to date with the disk.
func (s *source) scan() {
	w := s.settings.walk(s.dataDir)
	s.scans++
	s.rescan, s.scannedAt, s.folders = false, s.now, w.stamps
	// A glob's own matches go first, so that they name a file that is also somebody's rotated form.
	slices.SortStableFunc(w.sightings, func(a, b sighting) int { return cmp.Compare(rank(a), rank(b)) })
	for _, seen := range w.sightings {
		s.observe(seen, w)
	}
	s.findStrays(w)
	s.showFailures(w.failed)

	s.byLocation = make(map[string]*file, len(s.files))
	var unidentified []*file
	for _, f := range s.files {
		if s.needsRefresh(f) {
			s.refresh(f)
			s.trimHandles()
		}
		if !s.isPinned(f) {
			s.byLocation[f.location] = f
		}
	}
	s.releasePins()
	for _, f := range s.files {
		if f.stream == nil {
			unidentified = append(unidentified, f)
		} else {
			s.enqueue(f.stream) // again, if it could not be read before
		}
	}
	undecided := s.identifyAll(unidentified)
	s.tendOrphans(undecided)
	if s.firstStart = false; s.takeover != nil {
		s.endTakeover()
	}
	if s.scans == 1 {
		s.logStart(w)
	}
	if s.watcher.watch(w.folders) {
		s.scanSoon()
	}
	s.wakeWaiting()
	s.wakeBy(s.now)
	s.showProgress()
}

func (s *source) logStart(w *walk) {
	if len(s.files) > 0 || len(w.failed) > 0 {
		s.env.Log.Info("following files", "files", len(s.files))
		return
	}
	s.env.Log.Warn("no file matches yet; a folder needs /* or /** after it, and ~ and $HOME are not expanded", "paths", s.settings.Paths)
}

func (s *source) needsRefresh(f *file) bool {
	st := f.stream
	if st == nil {
		return false
	}
	// A file from the last run is opened even if it is unchanged, so that it can be held when deleted.
	worthHolding := !st.measured && (st.hasUnread() || len(s.opened) < s.maxOpen)
	return worthHolding || f.seen != f.checked || s.isPinned(f) || f.trouble != nil || st.isInDoubt()
}

func rank(seen sighting) int {
	switch {
	case seen.ignored:
		return 2
	case seen.matched:
		return 0
	}
	return 1
}

// observe notes that a file is at a place.
func (s *source) observe(seen sighting, w *walk) {
	if isUnreadableArchive(seen.location) {
		if !seen.ignored {
			w.failed[seen.location] = errUnreadableArchive
		}
		return
	}
	info, err := s.stat(seen.location)
	if err != nil {
		if !disk.IsGone(err) {
			w.failed[seen.location] = err
		}
		return
	}
	f := s.files[inodeOf(info)]
	if was := s.byLocation[seen.location]; f == nil && s.scans == 1 && was != nil && was.inode.number == info.Inode {
		// A reboot may give a disk another number. The content is checked as ever.
		delete(s.files, was.inode)
		f, was.inode = was, inodeOf(info)
		s.files[f.inode] = f
	}
	switch {
	case f == nil && len(s.files) >= maxFiles:
		w.failed["the globs"] = errTooManyFiles
		return
	case f == nil:
		f = &file{inode: inodeOf(info)}
		s.files[f.inode] = f
	case f.lastScan == s.scans:
		return // under another name
	}
	if f.trouble != nil && f.path != seen.path {
		s.setTrouble(f, nil)
	}
	if seen.ignored && !f.ignored && f.born != 0 && disk.IdentityAt(seen.location).Born == f.born {
		seen.path, seen.ignored = f.path, false // it is followed, whatever it is called now
	}
	f.sighting = seen
	s.found(f, info)
}

var errUnreadableArchive = errors.New("only gzip archives can be read; add this one to ignore")

func (s *source) found(f *file, info disk.Info) {
	f.lastScan, f.unnamedAt = s.scans, time.Time{}
	s.note(f, info)
	if st := f.stream; st != nil && st.former.location != f.location {
		st.former.location, s.unsaved = f.location, true
	}
}

// findStrays looks for the files that no glob led to: where they were, as the old target of a link
// is, and under any other name in that folder.
func (s *source) findStrays(w *walk) {
	searched := map[string]bool{}
	for _, f := range s.files {
		if !s.isPinned(f) {
			continue
		}
		dir := filepath.Dir(f.location)
		switch info, err := s.stat(f.location); {
		case err == nil && inodeOf(info) == f.inode:
			s.found(f, info)
		case err != nil && !disk.IsGone(err):
			w.failed[f.location], f.lastScan = err, s.scans // it may well be there
		case !searched[dir] && !f.seen.Deleted:
			searched[dir] = true
			s.searchFolder(dir, w)
		}
	}
}

func (s *source) searchFolder(dir string, w *walk) {
	for _, entry := range w.list(dir) {
		if !entry.Type().IsRegular() {
			continue
		}
		location := filepath.Join(dir, entry.Name())
		info, err := s.stat(location)
		f := s.files[inodeOf(info)]
		// Without a handle, the inode may have gone to a file that is none of our business.
		if err == nil && f != nil && s.isPinned(f) && (f.handle != nil || (f.stream != nil || f.born != 0) && disk.IdentityAt(location).Born == f.born) {
			f.location, f.matched = location, false
			s.found(f, info)
		}
	}
}

func (s *source) showFailures(failed map[string]error) {
	for place := range s.failed {
		if failed[place] == nil {
			s.env.Status.Report("looking at "+place, nil)
		}
	}
	for place, err := range failed {
		s.env.Status.Report("looking at "+place, err)
	}
	s.failed = failed
}

// releasePins lets go of the files that no name leads to, once they are read or take too much room.
func (s *source) releasePins() {
	var deleted []*file
	var bytes int64
	for _, f := range s.files {
		if s.isPinned(f) && f.unnamedAt.IsZero() {
			f.unnamedAt = s.now
		}
		linger := movedLinger
		if f.seen.Deleted {
			linger = deletedLinger
		}
		switch drained := f.stream == nil || !f.stream.hasUnread(); {
		case !s.isPinned(f):
		case f.handle == nil || drained && s.now.Sub(f.changedAt) >= linger && s.now.Sub(f.unnamedAt) >= linger:
			s.forget(f)
		case f.seen.Deleted:
			deleted, bytes = append(deleted, f), bytes+f.seen.Size
		}
	}
	// Those go first whose loss costs nothing, and then the oldest.
	slices.SortFunc(deleted, func(a, b *file) int {
		return cmp.Or(cmp.Compare(onlyIn(a), onlyIn(b)), cmp.Compare(a.seen.Modified, b.seen.Modified))
	})
	for ; bytes > int64(s.settings.MaxPinnedSize); deleted = deleted[1:] {
		bytes -= deleted[0].seen.Size
		s.forget(deleted[0])
	}
	s.showPinned(bytes)
}

func (s *source) showPinned(bytes int64) {
	if bytes != s.pinnedBytes {
		s.env.Status.Count("pinned_bytes", bytes-s.pinnedBytes)
		s.pinnedBytes = bytes
	}
}

// onlyIn returns 1 if f has unread lines that no copy has too, and else 0.
func onlyIn(f *file) int {
	if st := f.stream; st != nil && st.hasUnread() {
		if spare := st.longestCopy(); spare == nil || spare.samples.End < st.samples.End {
			return 1
		}
	}
	return 0
}
