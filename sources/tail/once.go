package tail

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/lines"
)

// For exactly once, the source must emit the same events again after a crash. So it saves ahead whatever a
// later run could not work out: it reads only bytes that the saved fingerprint covers, which also makes the
// stream's name durable, and it ends an event by the clock only at a cut that is saved.

// minSaveGap is the least pause between saves that reading waits for. After a slow one, it is twice its length.
const minSaveGap = 20 * time.Millisecond

func (*settings) RepeatsExactly() {}

// cut is a place where the reader gave up what it held, or is to.
type cut struct {
	Offset int64 `json:"offset"`
	// End takes a last line without a line end too.
	End bool `json:"end,omitempty"`

	saved, made bool
}

// giveUpHeld emits what a stream holds, now or once that is saved.
func (s *source) giveUpHeld(st *stream, end bool) error {
	c := &cut{Offset: st.readTo, End: end}
	if !s.env.ExactlyOnce {
		return s.makeCut(st, c)
	}
	if !slices.ContainsFunc(st.cuts, func(old *cut) bool { return old.Offset == c.Offset && old.End == end }) {
		at := len(st.cuts)
		for at > 0 && st.cuts[at-1].Offset > c.Offset {
			at--
		}
		st.cuts = slices.Insert(st.cuts, at, c)
		s.awaitSave(st)
	}
	return nil
}

func (s *source) makeCut(st *stream, c *cut) error {
	if c.made = true; c.End {
		return st.reader.End(s.ctx)
	}
	return st.reader.Release(s.ctx)
}

func (st *stream) nextCut() *cut {
	if i := slices.IndexFunc(st.cuts, func(c *cut) bool { return !c.made }); i >= 0 {
		return st.cuts[i]
	}
	return nil
}

func (st *stream) isAtCut() bool {
	c := st.nextCut()
	return c != nil && c.Offset == st.readTo
}

// makeDueCuts makes the saved cuts that reading has come to.
func (s *source) makeDueCuts(st *stream) error {
	for st.isAtCut() && st.nextCut().saved {
		if err := s.makeCut(st, st.nextCut()); err != nil {
			return err
		}
	}
	return nil
}

// readLimit returns how far a stream may be read now.
func (s *source) readLimit(st *stream) int64 {
	limit := st.samples.End
	if s.env.ExactlyOnce {
		limit = min(limit, st.savedEnd)
	}
	if c := st.nextCut(); c != nil {
		limit = min(limit, c.Offset)
	}
	return min(limit, cmp.Or(st.shortAt, limit))
}

// noteShortCopy is for a stream that has moved to f, which was found to hold its bytes up to copied, and has been looked
// at again since. An earlier run may have emitted all of was, and f may be another file that only begins alike.
func (st *stream) noteShortCopy(f *file, was fingerprint, copied int64) {
	if st.samples.End < was.End && st.samples.agrees(was) {
		copied = st.samples.End
	} else if whole, _ := reachesPast(f, st.samples, was); whole {
		return
	}
	st.shortAt = min(copied, cmp.Or(st.shortAt, copied))
}

// rename makes the rest of a stream new to the channels. What its reader holds is read again, once the name is saved.
func (st *stream) rename() {
	st.name, st.shortAt, st.savedEnd = randomName(), 0, 0
	st.reader, st.readTo = nil, st.sent.Offset
	st.cuts = slices.DeleteFunc(st.cuts, func(c *cut) bool { return !c.made })
}

// streamSuffix keeps apart the events that different settings make of a container log. Where its streams interleave,
// an event's range has only its last records, so a channel would take it for a shorter event that it has had.
func (s *source) streamSuffix() string {
	if !s.env.ExactlyOnce || s.settings.Format != containerFormat {
		return ""
	}
	var rule lines.Multiline
	if s.settings.Multiline != nil {
		rule = *s.settings.Multiline
	}
	shape := fmt.Appendf(nil, "%q %d %q %q %d", s.settings.Charset, s.settings.MaxEventSize, rule.Start, rule.Preset, rule.Timeout)
	return fmt.Sprintf("@%08x", crc32.Checksum(shape, castagnoli))
}

func (s *source) awaitSave(st *stream) { s.awaiting[st], s.unsaved = true, true }

// openCuts forgets the cuts that the stream's cursor has passed, and returns the others.
func (st *stream) openCuts() (open []cut) {
	st.cuts = slices.DeleteFunc(st.cuts, func(c *cut) bool { return c.Offset <= st.committed.Offset })
	for _, c := range st.cuts {
		open = append(open, *c)
	}
	return open
}

// snapshot returns what to save, and what the loop is to call once that is durable.
func (s *source) snapshot() (records []record, saved func()) {
	if records = s.records(); !s.env.ExactlyOnce {
		return records, func() {}
	}
	streams, ends := slices.Clone(s.streams), make(map[string]int64, len(s.streams))
	var cuts []*cut
	for _, st := range streams {
		ends[st.name], cuts = st.samples.End, append(cuts, st.cuts...)
	}
	return records, func() {
		for _, st := range streams {
			st.savedEnd = ends[st.name] // zero if it has been renamed meanwhile
		}
		for _, c := range cuts {
			c.saved = true
		}
		s.wakeAwaiting()
	}
}

func (s *source) wakeAwaiting() {
	for st := range s.awaiting {
		if s.makeDueCuts(st) != nil {
			return // the source is stopping
		}
		if !st.isAtCut() {
			delete(s.awaiting, st)
			s.enqueue(st)
		}
	}
	s.wakeWaiting()
}

func (s *source) save() error {
	records, saved := s.snapshot()
	err := s.cursor.Save(records)
	if err == nil {
		saved()
	}
	return err
}
