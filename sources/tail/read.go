package tail

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// errChanged means that what was just read may be of other content than the stream's.
var errChanged = errors.New("the file changed while it was read")

// outgoing is a batch that waits for room in the channels, and the places that it commits.
type outgoing struct {
	batch   *event.Batch
	tickets []*ticket
}

func (s *source) enqueue(st *stream) {
	if !st.queued && st.file != nil && st.hasUnread() {
		st.queued, s.ready = true, append(s.ready, st)
	}
}

// readNext gives the next stream in line one read, so that a busy file holds up no other. An error
// means that the source is stopping.
func (s *source) readNext() error {
	st := s.ready[0]
	s.ready, st.queued = s.ready[1:], false
	defer s.trimHandles()
	if st.file == nil || !st.hasUnread() {
		return nil
	}
	// An event that moved on to the next file would have no place by which a channel could know it again.
	if before := st.predecessor; s.env.ExactlyOnce && before != nil && !st.mustWait() && before.mayHandOverTo(st) {
		if err := s.giveUpHeld(before, true); err != nil {
			return err
		}
	}
	if st.mustWait() {
		s.waiting[st] = true
		return nil
	}
	if st.shortAt > 0 && st.readTo >= st.shortAt {
		st.rename()
	}
	if s.readLimit(st) <= st.readTo {
		s.awaitSave(st)
		return nil
	}
	// A file that can't be read now is queued again by the next scan.
	if f := st.file; f.handle == nil && !s.refresh(f) {
		return nil
	}
	if err := s.startReader(st); err != nil {
		return err
	}
	src := &streamReader{st: st, limit: s.readLimit(st)}
	_ = st.reader.Fill(s.ctx, src) // src has the error of the read, and the context any other
	if err := errors.Join(s.ctx.Err(), st.reader.Flush(s.ctx), s.makeDueCuts(st)); err != nil {
		return err
	}
	s.showStream(st)
	switch {
	case errors.Is(src.err, errChanged):
		s.refresh(st.file)
	case src.err != nil:
		s.setTrouble(st.file, src.err)
	default:
		st.readAt = s.now
		s.enqueue(st)
	}
	if event, partialLine := st.holds(); event || partialLine {
		s.holding[st] = true
		s.wakeBy(s.now.Add(s.holdTimeout(partialLine)))
	}
	s.wakeWaiting()
	return nil
}

// streamReader reads a stream's next bytes, and passes them on only if the file still holds the stream.
type streamReader struct {
	st    *stream
	limit int64
	err   error
}

func (r *streamReader) Read(p []byte) (int, error) {
	st := r.st
	p = p[:min(int64(len(p)), r.limit-st.readTo)]
	n, err := st.file.content.ReadAt(p, st.readTo)
	same := n == len(p)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if same && err == nil && !disk.IsArchive(st.file.location) {
		same, err = st.samples.endsIn(st.file.content)
	}
	if r.err = err; err == nil && !same {
		r.err = errChanged
	}
	if r.err != nil {
		return 0, r.err
	}
	st.readTo += int64(n)
	return n, nil
}

// mustWait keeps a path's lines in order through a rotation. A predecessor that can't be read is
// not waited for.
func (st *stream) mustWait() bool {
	before := st.predecessor
	switch {
	case before == nil:
		return false
	case before.isAtCut():
		return true
	case before.file == nil:
		return !before.isGone() || before.mustWait()
	}
	return before.file.trouble == nil && before.hasUnread() && (before.sealed || before.readTo < st.predecessorEnd)
}

func (s *source) wakeWaiting() {
	for st := range s.waiting {
		if !st.mustWait() {
			delete(s.waiting, st)
			s.enqueue(st)
		}
	}
}

// startReader gives a stream its reader, which goes on with an event that the predecessor began.
func (s *source) startReader(st *stream) (err error) {
	if st.reader != nil {
		return nil
	}
	in := lines.Input{
		Stream: st.name + s.streamSuffix(), Place: st.path, From: st.sent, NoSum: true,
		Headers: []event.Header{{Name: "file", Value: st.path}, {Name: "basename", Value: filepath.Base(st.path)}},
		Emit: func(_ context.Context, b *event.Batch, end lines.Position) error {
			s.outbox, st.carried = append(s.outbox, outgoing{b, append(st.carried, st.newTicket(end))}), nil
			return nil
		},
	}
	before := st.predecessor
	if st.predecessor = nil; before == nil || s.env.ExactlyOnce || !before.mayHandOverTo(st) {
		st.reader = s.format.NewReader(in)
		return nil
	}
	next, end, carried, err := before.reader.HandOver(s.ctx, in)
	if st.reader, before.reader = next, nil; carried {
		st.carried, before.carried = slices.Concat(before.carried, []*ticket{before.newTicket(end)}), nil
	}
	return err
}

// mayHandOverTo reports whether the stream holds something back that is over, or goes on in the one
// that took its name. Half a line in a file that was only renamed may still be finished there.
func (st *stream) mayHandOverTo(next *stream) bool {
	if st.path != next.path && !derivesFrom(st.path, next.path) {
		return false
	}
	event, partialLine := st.holds()
	if st.file == nil || st.sealed && !st.hasUnread() {
		return event || partialLine
	}
	return event && !partialLine && !st.hasUnread()
}

// holdTimeout is how long a stream may be quiet before what it holds is sent as it is.
func (s *source) holdTimeout(partialLine bool) time.Duration {
	if partialLine {
		return s.settings.PartialLineTimeout
	}
	return min(s.format.HoldTimeout(), s.settings.PartialLineTimeout)
}

// releaseHeld emits what streams have held for too long. The clock counts only time in which a file
// had nothing more: an event whose rest is waiting to be read stays whole, however long the stall.
func (s *source) releaseHeld() error {
	for st := range s.holding {
		event, partialLine := st.holds()
		if !event && !partialLine {
			delete(s.holding, st)
			continue
		}
		quiet := s.now.Sub(st.readAt)
		if timeout := s.holdTimeout(partialLine); quiet < timeout {
			s.wakeBy(st.readAt.Add(timeout))
			continue
		}
		if s.expectsMore(st) {
			continue // looked at again after each scan
		}
		if err := s.giveUpHeld(st, quiet >= s.settings.PartialLineTimeout); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) expectsMore(st *stream) bool {
	if f := st.file; f != nil {
		defer s.trimHandles()
		if !s.refresh(f) || st.hasUnread() {
			return true
		}
	} else if !st.isGone() {
		return true
	}
	next := s.newest[lanesOf(st.path)[0]]
	for next != nil && next.predecessor != st {
		next = next.predecessor
	}
	return next != nil && next.file != nil && next.file.trouble == nil && st.mayHandOverTo(next)
}
