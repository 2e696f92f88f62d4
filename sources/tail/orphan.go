package tail

import (
	"path/filepath"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
)

const (
	// orphanScans is how many scans must find no copy before a stream counts as gone. The first may
	// have listed the folder before the copy was there.
	orphanScans = 2
	// orphanMemory is how long a stream that is gone is still recognised, should it turn up after all.
	orphanMemory = time.Minute
	// awayMemory is that time when its whole folder went, as with a disk that is not mounted yet, or
	// while some file can't be read. It holds for up to maxAwayStreams.
	awayMemory     = 24 * time.Hour
	maxAwayStreams = 20_000
)

// orphan parts a file from its stream, if it has one.
func (s *source) orphan(f *file) {
	st := f.stream
	f.stream, f.checked, f.shorterSince = nil, disk.Info{}, time.Time{}
	if st == nil {
		return
	}
	st.file, st.orphanedAt, s.unsaved = nil, s.now, true
	s.orphans[st] = true
	s.scanSoon()
}

func (st *stream) isInDoubt() bool { return st.file != nil && !st.file.shorterSince.IsZero() }

func (st *stream) awaitsCopy() bool { return st.file == nil && st.orphanScans < orphanScans }

func (st *stream) isGone() bool { return st.file == nil && st.orphanScans >= orphanScans }

// isDone reports whether nothing of the stream is left to read, to emit or to commit.
func (st *stream) isDone() bool { return st.committed.Offset >= st.end && len(st.tickets) == 0 }

// tendOrphans moves each orphan to a copy of it, or else gives it up in the end.
func (s *source) tendOrphans(undecided bool) {
	dropped := map[*stream]bool{}
	for st := range s.orphans {
		switch spare := st.longestCopy(); {
		case spare != nil && spare.samples.End >= st.readTo:
			s.moveToCopy(st, spare)
		case st.isGone():
			memory := orphanMemory
			if st.mayReturn && len(s.orphans)-len(dropped) <= maxAwayStreams {
				memory = awayMemory
			}
			if st.isDone() && s.now.Sub(st.orphanedAt) >= memory {
				dropped[st] = true
			}
		case undecided:
		default:
			if st.orphanScans++; st.isGone() {
				s.giveUp(st)
			} else {
				s.scanSoon()
			}
		}
	}
	s.drop(dropped)
}

func (st *stream) longestCopy() (longest *stream) {
	for _, spare := range st.copies {
		if spare.file != nil && (longest == nil || spare.samples.End > longest.samples.End) {
			longest = spare
		}
	}
	return longest
}

func (s *source) giveUp(st *stream) {
	was := st.former
	st.mayReturn = disk.IdentityAt(filepath.Dir(was.location)) != was.folder || len(s.env.Status.Troubles()) > 0
	if st.leftLive && st.original == nil {
		s.env.Log.Warn("a file was replaced or removed while the agent was stopped, and no copy was found; whatever it had gained is not read",
			"file", st.path, "from_offset", st.end)
	}
	s.countLoss(st, st.readTo)
}

func (s *source) moveToCopy(st, spare *stream) {
	f, was := spare.file, st.samples
	s.drop(map[*stream]bool{spare: true})
	s.attach(st, f)
	st.samples, st.measured = spare.samples, false
	st.sealed = (familyOf(f.location) != f.location || derivesFrom(f.location, st.path)) && filepath.Base(f.location) != filepath.Base(st.path)
	s.refresh(f) // the copy may have been unfinished when it was identified
	if s.env.ExactlyOnce && spare.samples.End < was.End {
		st.noteShortCopy(f, was, spare.samples.End)
	}
	s.countLoss(st, st.samples.End)
	s.enqueue(st)
}

// countLoss gives up what a stream had beyond an offset.
func (s *source) countLoss(st *stream, from int64) {
	if lost := st.end - from; lost > 0 {
		st.lostTo = max(st.lostTo, st.end)
		s.env.Status.Count("lost_bytes", lost)
		s.env.Log.Error("lines were truncated or deleted before they were read",
			"file", st.path, "from_offset", from, "to_offset", st.end, "bytes", lost)
	}
	st.end, s.unsaved = from, true
}
