package tail

import (
	"io/fs"
	"os"

	"github.com/millrace/millrace/sources/internal/disk"
)

// maxQuietPolls is how many polls in a row may do without a scan. That bounds the delay of what
// isQuiet can't see, such as the middle of a chain of links.
const maxQuietPolls = 9

// poll scans, unless a cheaper look shows that nothing has changed.
func (s *source) poll() {
	if s.quietPolls++; s.rescan || s.quietPolls > maxQuietPolls || !s.isQuiet() {
		s.quietPolls = 0
		s.scan()
	}
}

func (s *source) isQuiet() bool {
	if s.scans == 0 || len(s.failed)+len(s.holding)+len(s.waiting) > 0 {
		return false
	}
	for path, before := range s.folders {
		if !isSameFolder(path, before) || s.scannedAt.Sub(before.ModTime()) < disk.CoarsestClock {
			return false
		}
	}
	for _, f := range s.files {
		unread := f.stream != nil && f.stream.hasUnread()
		if unread || s.isPinned(f) || f.trouble != nil || !f.shorterSince.IsZero() || !s.isUnchanged(f) {
			return false
		}
	}
	return true
}

func isSameFolder(path string, before fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, before) && now.ModTime().Equal(before.ModTime())
}

func (s *source) isUnchanged(f *file) bool {
	var now disk.Info
	var err error
	if f.handle != nil {
		now, err = s.statOpen(f.handle)
	} else {
		now, err = s.stat(f.location)
	}
	return err == nil && now == f.seen
}
