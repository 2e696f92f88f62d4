package tail

import (
	"cmp"
	"io"
	"slices"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// placeAsFlumeLeft moves the first scan's streams to Flume's positions. Flume records no content, so where
// a position may be another content's, the stream is read from its start: that repeats lines, and loses none.
func (s *source) placeAsFlumeLeft(found []*stream) {
	t := s.takeover
	// heirs may have a listed file's content under another inode: they are copies and archives made since.
	heirs := map[string][]*stream{}
	for _, st := range found {
		f := st.file
		if f == nil || st.original != nil {
			continue
		}
		at := lines.Position{Offset: st.samples.Start}
		if t.listingOf(f) == nil {
			if lane := lanesOf(f.location)[0]; t.mayBeMadeSince(f) {
				heirs[lane] = append(heirs[lane], st)
			}
			if s.skipsUnlisted(f) {
				at = s.positionIn(st, st.samples.End)
			}
		}
		st.skipTo(at)
	}
	for _, streams := range heirs {
		slices.SortFunc(streams, func(a, b *stream) int {
			if max(a.firstModified, b.firstModified) < t.stoppedAt {
				a, b = b, a // of those that were at rest, Flume was reading the newest
			}
			return cmp.Compare(a.firstModified, b.firstModified)
		})
	}
	// An heir that ends just where Flume stopped is the surest.
	for _, exactly := range []bool{true, false} {
		for _, l := range t.listed {
			lane := lanesOf(l.location)[0]
			i := slices.IndexFunc(heirs[lane], func(st *stream) bool {
				return l.stream == nil && (!exactly || st.samples.End == l.offset) && s.isHeir(st, l)
			})
			if i >= 0 {
				s.goOnFrom(l, heirs[lane][i])
				heirs[lane] = slices.Delete(heirs[lane], i, i+1)
			}
		}
	}
	for _, l := range t.listed {
		if l.stream == nil && l.file != nil && l.file.stream != nil && s.fits(l.file.stream, l.offset) {
			s.goOnFrom(l, l.file.stream)
		}
	}
}

// skipsUnlisted reports whether to pass over what a file holds, if no position turns out to be its own.
func (s *source) skipsUnlisted(f *file) bool {
	t := s.takeover
	switch {
	case f.ignored:
		return true
	case t.followsListed(f):
		return false
	case f.seen.Modified < t.stoppedAt:
		// An archive made since, of older lines, is of a file that Flume had left behind.
		return !f.matched || s.startsAtEnd(f) || disk.IsArchive(f.location) && t.mayBeMadeSince(f) && len(t.byLane[lanesOf(f.location)[0]]) > 0
	}
	return false
}

// isHeir reports whether st has what the listed file held: as copytruncate's copy, or as its archive.
func (s *source) isHeir(st *stream, l *listed) bool {
	if l.file != nil {
		return l.file.location == l.location && derivesFrom(st.former.location, l.location) &&
			st.firstModified >= s.takeover.stoppedAt && s.fits(st, l.offset)
	}
	return disk.IsArchive(st.former.location) && s.fits(st, l.offset)
}

// fits reports whether Flume could have stopped at the offset: after a line end, or after a last line without
// one, which it sends once the file has been idle.
func (s *source) fits(st *stream, offset int64) bool {
	f := st.file
	switch {
	case f == nil || offset > st.samples.End:
		return false
	case offset <= st.samples.Start || offset == st.samples.End || f.seen.Modified < s.takeover.stoppedAt && !disk.IsArchive(f.location):
		return true
	}
	before, after := s.bytesAround(st, offset)
	return before == '\n' || after == '\n' || after == '\r'
}

func (s *source) goOnFrom(l *listed, st *stream) {
	if l.stream = st; st.original != nil {
		return
	}
	if st.file.ignored {
		st.path = l.path
	}
	if l.offset <= st.samples.Start {
		st.skipTo(lines.Position{Offset: st.samples.Start})
		return
	}
	at := s.positionIn(st, l.offset)
	before, _ := s.bytesAround(st, l.offset)
	at.Ended = before != '\n'
	// Flume ends a line at the byte 0x0A, which is half of a line end in UTF-16LE.
	unit := codeUnitBytes(cmp.Or(at.Mark, s.settings.Charset))
	at.Offset = min((at.Offset+unit-1)/unit*unit, st.samples.End)
	st.skipTo(at)
}

func (s *source) positionIn(st *stream, offset int64) lines.Position {
	at := lines.Position{Offset: offset}
	s.peek(st, func(content io.ReaderAt) { at.Mark = markOf(content) })
	return at
}

// bytesAround returns zero for a byte that can't be read.
func (s *source) bytesAround(st *stream, offset int64) (before, after byte) {
	var pair [2]byte
	s.peek(st, func(content io.ReaderAt) { _, _ = content.ReadAt(pair[:], offset-1) })
	return pair[0], pair[1]
}

// peek calls look if the stream's file can be opened, and leaves that open only if it was.
func (s *source) peek(st *stream, look func(content io.ReaderAt)) {
	f := st.file
	if f == nil {
		return
	}
	if f.handle == nil {
		defer s.close(f)
	}
	if s.open(f) == nil {
		look(f.content)
	}
}
