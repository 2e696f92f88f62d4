package lines

import (
	"context"
	"slices"
	"strconv"

	"github.com/millrace/millrace/pipelines/event"
)

const offsetHeader = "offset"

// HandOver ends this input, and returns the Reader of the one that follows it, as after a rotation.
// This Reader is of no more use. A last line without a line end counts as a line, and all is emitted
// but the held events. Those move to the new Reader, whose first lines may continue them.
//
// end is this input's end. Without carried, it is the position that was last emitted. With it, end is
// safe once the first batch of the new Reader, or of one that it hands over to, is: that batch has all
// that was carried, with this input's headers and offset, and a range from next.From in its stream.
func (r *Reader) HandOver(ctx context.Context, next Input) (_ *Reader, end Position, carried bool, err error) {
	if err := r.takePieces(ctx, true); err != nil {
		return nil, Position{}, false, err
	}
	if err := r.flushAll(ctx); err != nil {
		return nil, Position{}, false, err
	}
	heir := r.format.NewReader(next)
	for i := range r.lanes {
		if l := &r.lanes[i]; l.holds() {
			l.moveTo(next.From, heir.lanes[i].next.offset, r.in.Headers)
			heir.lanes[i], heir.carrying = *l, true
		}
	}
	if end = r.position(); heir.carrying {
		end = r.split.position()
		end.Join = ""
	}
	return heir, end, heir.carrying, nil
}

// moveTo places all that the lane keeps at the start of another input, where it resumes at offset.
func (l *lane) moveTo(start Position, offset int64, headers []event.Header) {
	move := func(o *origin, at *event.Range) {
		if o.carried == nil {
			o.carried = append(slices.Clone(headers), event.Header{Name: offsetHeader, Value: strconv.FormatInt(at.Begin, 10)})
		}
		o.from, *at = start, event.Range{Begin: start.Offset, End: start.Offset}
	}
	if l.held.some {
		move(&l.held.origin, &l.held.at)
		l.held.first.offset = start.Offset
	}
	for i := range l.parts {
		move(&l.parts[i].origin, &l.parts[i].at)
	}
	l.next.offset, l.lastEnd = max(offset, start.Offset), start.Offset
}

// offsetMoved returns the headers of carried text, for so many bytes further on.
func offsetMoved(carried []event.Header, bytes int) []event.Header {
	if carried == nil {
		return nil
	}
	last := len(carried) - 1
	offset, _ := strconv.ParseInt(carried[last].Value, 10, 64) // moveTo wrote it
	return append(carried[:last:last], event.Header{Name: offsetHeader, Value: strconv.FormatInt(offset+int64(bytes), 10)})
}

func (l *lane) keepsCarried() bool {
	o, _ := l.oldest()
	return o != nil && o.carried != nil
}

func (r *Reader) keepsCarried() bool {
	for i := range r.lanes {
		if r.lanes[i].keepsCarried() {
			return true
		}
	}
	return false
}

func (r *Reader) hasFullBatch() bool { return isFull(r.batch, 0) || isFull(r.letters, 0) }

// endCarried ends the carried events, since the first batch must have them and can't wait longer.
func (r *Reader) endCarried(ctx context.Context) error {
	for i := range r.lanes {
		l := &r.lanes[i]
		var err error
		if len(l.parts) > 0 && l.parts[0].carried != nil {
			err = r.endLane(ctx, l)
		} else if l.keepsCarried() {
			err = r.release(ctx, l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flushAll is Flush, but leaves no finished event waiting for a carried one.
func (r *Reader) flushAll(ctx context.Context) error {
	if r.carrying && (r.batch != nil || r.letters != nil) {
		if err := r.endCarried(ctx); err != nil {
			return err
		}
	}
	return r.Flush(ctx)
}
