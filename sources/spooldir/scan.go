package spooldir

import (
	"maps"
	"time"

	"github.com/millrace/millrace/sources/internal/board"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/pace"
)

const (
	pollInterval = time.Second
	// minScanGap gathers a burst of changes into one scan.
	minScanGap = 20 * time.Millisecond
	// minSettle outlasts a tick of the kernel's file clock, within which a write leaves no trace.
	minSettle = 20 * time.Millisecond
	// maxUnfinishedFiles bounds the unfinished files that are known at a time. The rest wait their turn.
	maxUnfinishedFiles = 100_000
)

// scan lists the folder, brings what is known up to date, and plans what to do with each file.
func (s *source) scan() {
	began := time.Now()
	s.folderID = disk.IdentityAt(s.folder.root)
	watch, unwatchRest := s.watcher.forScan()
	found := s.folder.list(s.lingering(), s.admission(), watch)
	unwatchRest()
	s.dropImpostors(found)
	s.report(found)
	s.followRenames(found)
	for path, f := range s.files {
		if _, listed := found.files[path]; !listed && f.phase != reading && !found.hides(path) {
			s.abandon(f)
		}
	}
	for path, now := range found.files {
		if s.files[path] == nil {
			s.files[path] = &file{path: path}
		}
		s.observe(s.files[path], now)
	}
	s.earliestScanAt = pace.Next(time.Since(began), minScanGap)
	s.nextScanAt = time.Time{}
	s.scanBy(time.Now().Add(pollInterval))
	s.plan(found)
	s.showProgress()
}

// scanBy asks for a scan at a time, or as soon after it as scans are allowed.
func (s *source) scanBy(at time.Time) {
	if at.Before(s.earliestScanAt) {
		at = s.earliestScanAt
	}
	if s.nextScanAt.IsZero() || at.Before(s.nextScanAt) {
		s.nextScanAt = at
		s.scanTimer.Reset(time.Until(at))
	}
}

// admission returns the function that picks the files of one scan: those that are known, and new
// ones while there is room. With Once, no new one is taken after a scan that had room for all.
func (s *source) admission() func(path string) bool {
	room, open := s.maxUnfinished, !s.env.Once || s.moreToList
	for _, f := range s.files {
		if f.phase != kept && f.trouble == nil {
			room--
		}
	}
	s.moreToList = false
	return func(path string) bool {
		if known := s.files[path] != nil; known || !open {
			return known
		}
		room--
		s.moreToList = room < 0
		return room >= 0
	}
}

// report shows what the listing could not look at, and warns once of each name that it skipped.
func (s *source) report(found listing) {
	for path := range s.listed.failed {
		if found.failed[path] == nil {
			s.env.Status.Report("listing "+s.folder.fullPath(path), nil)
		}
	}
	for path, err := range found.failed {
		s.env.Status.Report("listing "+s.folder.fullPath(path), err)
	}
	for path, why := range found.skipped {
		switch {
		case s.listed.skipped[path] == why:
		case why == whySubfolder:
			s.env.Log.Warn("skipping a subfolder", "folder", s.folder.fullPath(path), "why", why)
		default:
			s.env.Log.Warn("skipping a file", "file", s.folder.fullPath(path), "why", why)
		}
	}
	s.listed = listing{failed: found.failed, skipped: found.skipped}
}

// followRenames moves what is known of a file to its new path, so that it is not sent again. A
// finished file that is given a name to be read under is meant to be sent again.
func (s *source) followRenames(found listing) {
	left := map[uint64]*file{}
	for path, f := range s.files {
		if id := f.current().id; id.Born != 0 && f.phase != reading && !f.lingers() && found.files[path].Inode != id.Inode {
			left[id.Inode] = f
		}
	}
	moved := map[string]*file{}
	for path, now := range found.files {
		f, there := left[now.Inode], s.files[path]
		if f == nil || there != nil && there.phase == reading || disk.IdentityAt(s.folder.fullPath(path)) != f.current().id {
			continue
		}
		delete(left, now.Inode)
		s.forget(f)
		f.path, moved[path] = path, f
	}
	for path := range moved {
		if displaced := s.files[path]; displaced != nil {
			s.abandon(displaced)
		}
	}
	maps.Copy(s.files, moved)
}

// observe takes note of a file's present stamp. A change starts the wait for it to settle afresh.
func (s *source) observe(f *file, now disk.Stamp) {
	if now == f.seen {
		return
	}
	since := time.Now()
	if s.env.Once && f.seen == (disk.Stamp{}) && now.ModifiedAt().Before(since) {
		since = now.ModifiedAt()
	}
	f.seen, f.settleAt = now, since.Add(max(s.settings.Settle, minSettle))
	if now != f.looked && f.phase != queued && f.phase != reading {
		f.phase = waiting
	}
}

// abandon forgets a file that somebody else took away, and counts what was not read of it.
func (s *source) abandon(f *file) {
	s.forget(f)
	sent := f.current().sentBytes
	if unread := f.seen.Size - sent; unread > 0 && f.phase != shipped && f.phase != kept {
		row := f.progress()
		row.State, row.Lost = board.Gone, unread
		s.board.Retire(row)
		s.env.Status.Count("abandoned_bytes", unread)
		s.env.Log.Warn("a file was moved or removed before it was read to its end",
			"file", s.folder.fullPath(f.path), "offset", sent, "size", f.seen.Size)
	}
}

func (s *source) forget(f *file) {
	s.setTrouble(f, nil)
	s.showWait(f, nil)
	delete(s.files, f.path)
	s.unsaved = true
}
