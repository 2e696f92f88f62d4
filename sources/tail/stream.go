package tail

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// stream is what was written to one file until that was truncated or deleted.
type stream struct {
	name string
	// path is what events call the file, and family is familyOf where it first lay.
	path, family string
	samples      fingerprint
	// end is the furthest that it was ever seen to reach, less what has been counted as lost.
	end int64
	// lostTo is where it had reached when this run counted a loss.
	lostTo int64
	// row is its place on the board, from 1; zero for none.
	row int
	// Its file's time, its end and its last sample when it was first seen.
	firstModified, firstEnd int64
	firstLast               uint32
	// measured says that samples has been brought up to date in this run.
	measured bool
	// leftLive says that the last run left it in a file that was not yet rotated, and that this one has not seen
	// it since. former can't tell: it follows the inode, which may have gone to another file.
	leftLive bool

	// file holds it now. While there is none, it is an orphan, and former describes the last one.
	file   *file
	former whereabouts
	// orphanScans counts the scans that have found no other file for it.
	orphanScans int
	orphanedAt  time.Time
	mayReturn   bool
	// sealed says that it lives in a rotated copy, which nobody writes to.
	sealed bool
	// original is the stream that this one is a copy of, and that ships its lines.
	original *stream
	copies   []*stream

	// predecessor had the path before this one, and is to be read up to predecessorEnd first.
	predecessor    *stream
	predecessorEnd int64

	reader *lines.Reader
	readTo int64
	readAt time.Time
	queued bool
	// For exactly once: how far the saved fingerprint reaches, and the cuts that a later run may have to make again.
	savedEnd int64
	cuts     []*cut
	// shortAt, unless zero, is where its present file stops being a copy of what may have been emitted under its name.
	shortAt int64

	sent, committed lines.Position
	// tickets are the places that were emitted and are not yet committed, in order.
	tickets []*ticket
	// carried are earlier streams' ends, which this one's next batch commits.
	carried []*ticket
}

// whereabouts is what is remembered of a stream's file.
type whereabouts struct {
	location string
	info     disk.Info
	born     int64
	folder   disk.Identity
}

// ticket is a place in a stream that becomes its cursor once it, and all before it, are safe.
type ticket struct {
	stream *stream
	end    lines.Position
	safe   bool
}

func randomName() string { return "tail:" + rand.Text() }

func (st *stream) hasUnread() bool { return st.readTo < st.samples.End }

func (st *stream) skipTo(at lines.Position) { st.sent, st.committed, st.readTo = at, at, at.Offset }

func (st *stream) newTicket(end lines.Position) *ticket {
	t := &ticket{stream: st, end: end}
	st.sent, st.tickets = end, append(st.tickets, t)
	return t
}

func (t *ticket) commit() {
	t.safe = true
	for st := t.stream; len(st.tickets) > 0 && st.tickets[0].safe; st.tickets = st.tickets[1:] {
		st.committed = st.tickets[0].end
	}
}

// holds reports what the stream's reader has taken in and not yet emitted.
func (st *stream) holds() (event, partialLine bool) {
	if st.reader == nil {
		return false, false
	}
	return st.reader.Holds()
}

// grow notes that a stream's file has been checked, and may have more to read.
func (s *source) grow(st *stream, samples fingerprint, now disk.Info) {
	s.unsaved = s.unsaved || now != st.former.info
	st.samples, st.end, st.measured = samples, max(st.end, samples.End), true
	st.former.info, st.leftLive = now, false
	s.enqueue(st)
}

// attach makes f the file of a stream.
func (s *source) attach(st *stream, f *file) {
	st.file, f.stream, st.orphanScans = f, st, 0
	st.former = whereabouts{f.location, f.checked, f.born, disk.IdentityAt(filepath.Dir(f.location))}
	delete(s.orphans, st)
	s.unsaved = true
}

// relate makes a stream known as one that a file may be a copy of, or as such a copy.
func (s *source) relate(st *stream) {
	kin := filepath.Base(st.family)
	s.kin[kin] = append(s.kin[kin], st)
	if st.original != nil {
		st.original.copies = append(st.original.copies, st)
	}
}

// join lets a stream be read, behind the last one that had its path.
func (s *source) join(st *stream) {
	s.streams = append(s.streams, st)
	if st.original != nil {
		return
	}
	for _, lane := range lanesOf(st.path) {
		if before := s.newest[lane]; before != nil && st.predecessor == nil && st.readTo == st.samples.Start {
			st.predecessor, st.predecessorEnd = before, before.samples.End
		}
		s.newest[lane] = st
	}
	s.enqueue(st)
}

// drop forgets the streams in a set. Their copies become streams in their own right.
func (s *source) drop(dropped map[*stream]bool) {
	if len(dropped) == 0 {
		return
	}
	// A copy with no file may be half of one, and would by itself match any file that begins alike.
	for st := range dropped {
		for _, spare := range st.copies {
			if spare.file == nil {
				dropped[spare] = true
			}
		}
	}
	isDropped := func(st *stream) bool { return dropped[st] }
	for st := range dropped {
		kin := filepath.Base(st.family)
		if s.kin[kin] = slices.DeleteFunc(s.kin[kin], isDropped); len(s.kin[kin]) == 0 {
			delete(s.kin, kin)
		}
		for _, lane := range lanesOf(st.path) {
			if s.newest[lane] == st {
				delete(s.newest, lane)
			}
		}
		if st.original != nil {
			st.original.copies = slices.DeleteFunc(st.original.copies, isDropped)
		}
		delete(s.orphans, st)
		s.retire(st)
	}
	s.streams, s.unsaved = slices.DeleteFunc(s.streams, isDropped), true
	for _, st := range s.streams {
		if dropped[st.original] {
			st.original = nil
		}
		if dropped[st.predecessor] {
			st.predecessor = nil
		}
	}
}
