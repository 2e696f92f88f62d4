package spooldir

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
)

// lingerTime is how long a finished file is watched after it has settled, where a writer that has
// only paused can't be seen. Such a file lingers under its done name: it is read on if it grows, and
// is forgotten, or deleted, only when that time is over.
const lingerTime = 10 * time.Minute

func (f *file) lingers() bool { return f.formerPath != "" }

func (s *source) isLingerOver(f *file) bool { return time.Since(f.settleAt) >= s.lingerTime }

// mayHideWriter reports whether a writer could have the file open unseen.
func (s *source) mayHideWriter(path string) bool {
	f, _, err := disk.Open(s.folder.fullPath(path))
	if err != nil {
		return true
	}
	defer f.Close()
	return s.probe(f) == writersUnknown
}

// beginLingering finishes a file by renaming it, whatever when_done says, and keeps its place.
func (s *source) beginLingering(f *file) error {
	donePath, err := s.rename(f)
	if err != nil {
		return err
	}
	s.warnOfUnseenWriters(f)
	s.follow(f, filepath.Join(filepath.Dir(f.path), filepath.Base(donePath)))
	f.phase = kept
	// The rename has changed the stamp. Any other change is for the next scan to find.
	if now, err := disk.At(donePath); err == nil && now.Inode == f.looked.Inode && now.LooksLike(f.looked) {
		f.seen, f.looked = now.Stamp, now.Stamp
		f.locked(func() { f.stream.stamp, f.stream.proven = now.Stamp, false })
	}
	return nil
}

func (s *source) follow(f *file, donePath string) {
	s.forget(f)
	f.formerPath, f.path, s.files[donePath] = f.path, donePath, f
}

func (s *source) warnOfUnseenWriters(f *file) {
	if !s.warnedOfUnseenWriters {
		s.warnedOfUnseenWriters = true
		s.env.Log.Warn("can't see whether files are still open for writing, so finished ones are watched for a while, "+
			"and deleted only after that; if a writer can pause for longer, give the agent CAP_LEASE (on a local Linux "+
			"file system), set a longer settle, or write under an ignored name and then rename",
			"file", s.folder.fullPath(f.path), "watched_for", s.lingerTime)
	}
}

// endLingeringIfDue lets go of a file that a scan has just found unchanged.
func (s *source) endLingeringIfDue(f *file) {
	if !f.lingers() || f.phase != kept || !s.isLingerOver(f) {
		return
	}
	var err error
	if s.settings.WhenDone == deleteWhenDone {
		err = s.remove(f)
	}
	if err != nil {
		s.failedToFinish(f, err)
		return
	}
	s.release(f)
}

// lingering returns the paths that a listing must show although they end in done_suffix.
func (s *source) lingering() map[string]bool {
	paths := map[string]bool{}
	for path, f := range s.files {
		if f.lingers() {
			paths[path] = true
		}
	}
	return paths
}

// dropImpostors unlists other files that have taken a lingering file's name: they are not ours to
// read or delete.
func (s *source) dropImpostors(found listing) {
	for path, now := range found.files {
		f := s.files[path]
		if f != nil && f.lingers() && now != f.seen && disk.IdentityAt(s.folder.fullPath(path)) != f.current().id {
			delete(found.files, path)
		}
	}
}

// recoverLingering finds the files that an earlier run renamed after its last save.
func (s *source) recoverLingering() {
	missing := map[string]map[disk.Identity]*file{} // by folder
	for path, f := range s.files {
		if id, dir := f.current().id, filepath.Dir(path); !f.lingers() && disk.IdentityAt(s.folder.fullPath(path)) != id {
			if missing[dir] == nil {
				missing[dir] = map[disk.Identity]*file{}
			}
			missing[dir][id] = f
		}
	}
	for dir, files := range missing {
		s.recoverIn(dir, files)
	}
}

func (s *source) recoverIn(dir string, missing map[disk.Identity]*file) {
	entries, _ := os.ReadDir(s.folder.fullPath(dir)) // the scan reports a failure
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		if !strings.HasSuffix(path, s.settings.DoneSuffix) {
			continue
		}
		if f := missing[disk.IdentityAt(s.folder.fullPath(path))]; f != nil && !f.lingers() && s.mayHideWriter(path) {
			s.follow(f, path)
		}
	}
}
