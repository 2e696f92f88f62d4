package tail

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/system"
	"github.com/millrace/millrace/sources/internal/disk"
)

// errMoved means that a file is no longer where it was last seen. The next scan looks for it.
var errMoved = errors.New("the file has moved")

// inode is a file's place on disk. It may be used again once the file is deleted and closed.
type inode struct{ device, number uint64 }

func inodeOf(info disk.Info) inode { return inode{info.Device, info.Inode} }

// file is an inode that is followed, under whatever name.
type file struct {
	sighting
	inode inode
	born  int64
	// seen is the latest look at the file, and checked the one that its stream accounts for.
	seen, checked disk.Info
	// stream is nil while the file is empty, or not yet identified.
	stream *stream

	handle  *os.File
	content io.ReaderAt // the handle, unpacked
	usedAt  time.Time

	// lastScan is the latest to find the file. If later ones didn't, it is pinned: only handle leads to it.
	lastScan  int
	unnamedAt time.Time // when it was first not found
	changedAt time.Time
	// shorterSince is when the file was first found to have shrunk.
	shorterSince time.Time
	// unfinished says that it is an archive which could not be unpacked to its end.
	unfinished bool
	trouble    error
}

// maxOpenFiles is what all tail sources share, which leaves most descriptors to the rest of the agent.
func maxOpenFiles() int {
	const most = 2048
	return int(max(4, min(most, system.MaxOpenFiles()/4)))
}

// open makes sure that f has a handle. It keeps it open for as long as there is room, so that a
// file can still be read when it has been deleted.
func (s *source) open(f *file) error {
	if f.usedAt = s.now; f.handle != nil {
		return nil
	}
	handle, info, err := disk.Open(f.location)
	if err == nil && inodeOf(info) != f.inode {
		err = errors.Join(errMoved, handle.Close())
	}
	if disk.IsGone(err) {
		err = errMoved
	}
	if err != nil {
		return err
	}
	if born := disk.BirthOf(handle); born != f.born {
		s.orphan(f) // the inode was used again
		f.born = born
	}
	if f.handle, f.content = handle, handle; disk.IsArchive(f.location) {
		f.content = &archive{ctx: s.ctx, file: handle}
	}
	s.opened[f] = true
	return nil
}

func (s *source) close(f *file) {
	if f.handle != nil {
		_ = f.handle.Close() // only read
	}
	f.handle, f.content = nil, nil
	delete(s.opened, f)
}

// trimHandles closes the files that are needed least, until there is room for the next few. It is
// called between uses of files.
func (s *source) trimHandles() {
	if len(s.opened) <= s.maxOpen {
		return
	}
	// Closing some to spare, but none with the only way to its lines, keeps each new file from costing a search.
	const spareShare = 16 // one in so many
	for _, f := range slices.SortedFunc(maps.Keys(s.opened), func(a, b *file) int {
		return cmp.Or(cmp.Compare(s.needOfHandle(a), s.needOfHandle(b)), a.usedAt.Compare(b.usedAt))
	}) {
		switch {
		case len(s.opened) <= s.maxOpen-s.maxOpen/spareShare:
			return
		case len(s.opened) <= s.maxOpen && s.isPinned(f):
		default:
			if s.close(f); s.isPinned(f) {
				s.forget(f)
			}
		}
	}
}

func (s *source) needOfHandle(f *file) int {
	switch {
	case f.stream == nil || !f.stream.hasUnread():
		return 0
	case !s.isPinned(f):
		return 1
	}
	return 2
}

func (s *source) isPinned(f *file) bool { return f.lastScan != s.scans }

// refresh brings f's stream up to date with what f holds now, or parts the two if it holds something
// else. It reports whether the stream can be read from f.
//
// It goes by content, never by size alone, which a network file system may report too low.
func (s *source) refresh(f *file) bool {
	err := s.open(f)
	if err == nil && f.stream != nil {
		err = s.compare(f, f.stream)
	}
	s.setTrouble(f, err)
	return err == nil && f.stream != nil && f.shorterSince.IsZero()
}

func (s *source) compare(f *file, st *stream) error {
	now, err := s.statOpen(f.handle)
	if err != nil {
		return err
	}
	if s.note(f, now); disk.IsArchive(f.location) {
		if !now.LooksLike(f.checked.Stamp) {
			s.orphan(f)
			return nil
		}
		f.checked = now
		s.grow(st, st.samples, now)
		return nil
	}
	// The new samples are taken first: if the old ones hold afterwards, all are of the same content.
	grown := st.samples
	if now.Size > st.samples.End && (!s.env.Once || !st.measured) {
		if grown, err = st.samples.extended(f.content, now.Size); err != nil {
			return err
		}
	}
	found, err := st.samples.check(f.content)
	switch {
	case err != nil:
		return err
	case found == shorter && s.mayBeStale(f):
	case found != intact:
		s.orphan(f)
	case grown.End > st.samples.End && st.original != nil:
		s.orphan(f) // a copy that grows has to be identified anew
		s.drop(map[*stream]bool{st: true})
	default:
		f.checked, f.shorterSince = now, time.Time{}
		s.grow(st, grown, now)
	}
	return nil
}

// mayBeStale gives a file that seems to have shrunk, but begins as before, one poll to come back.
func (s *source) mayBeStale(f *file) bool {
	if f.shorterSince.IsZero() {
		f.shorterSince = s.now
	}
	return s.now.Sub(f.shorterSince) < s.settings.Poll
}

func (s *source) note(f *file, now disk.Info) {
	if !now.LooksLike(f.seen.Stamp) {
		f.changedAt = s.now
	}
	f.seen = now
}

// setTrouble shows why a file can't be read; nil ends that.
func (s *source) setTrouble(f *file, err error) {
	if errors.Is(err, errMoved) {
		s.scanSoon()
		err = nil
	}
	if s.ctx.Err() == nil && (err != nil || f.trouble != nil) {
		f.trouble = err
		s.env.Status.Report("reading "+f.path, err)
	}
}

// forget stops following a file.
func (s *source) forget(f *file) {
	s.orphan(f)
	s.close(f)
	s.setTrouble(f, nil)
	delete(s.files, f.inode)
}
