package lines

import (
	"bytes"
	"context"
	"slices"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/container"
)

const (
	// A line of a container log is read as a record if it is at most so much longer than an event.
	recordSlackBytes = 1 << 20
	// maxLagBytes is how far other streams can run on while one that is silent holds the position back.
	maxLagBytes = 4 << 20
)

// takeRecord gives a line of a container log to its stream's lane.
func (r *Reader) takeRecord(ctx context.Context, line *piece, o *origin) error {
	record, c := r.parse(line)
	o.time = record.Time
	l := &r.lanes[record.Stream]
	if err := r.endSilentLanes(ctx, &record, line.at.Begin); err != nil {
		return err
	}
	if line.at.End <= l.next.offset {
		return nil // emitted before a restart
	}
	emitted := min(max(l.next.offset-line.at.Begin, 0), int64(len(record.Text)))
	text, at := record.Text[emitted:], event.Range{Begin: line.at.Begin + emitted, End: line.at.End}
	if line.at.Begin != l.lastEnd {
		l.runBegin = line.at.Begin
	}
	l.lastEnd, l.lastTime = at.End, record.Time
	if len(l.parts) == 0 {
		if l.next.ended && len(text) == 0 {
			l.next.offset, l.next.ended = at.End, record.Partial
			return nil
		}
		l.next.offset = at.Begin
	}
	l.addPart(text, part{origin: *o, at: at, bytes: len(text), charset: c})
	if !record.Partial && record.Stream != container.None && len(text) == 0 {
		l.dropCR()
	}
	return r.cutParts(ctx, l, !record.Partial, false)
}

// parse returns the record on a line, or the line as a record of no stream, and its text's charset.
func (r *Reader) parse(line *piece) (container.Record, *charset.Charset) {
	if !line.continues && !line.unfinished {
		switch record, ok := container.Parse(line.raw, &r.unquoted); {
		case ok && record.Decoded:
			return record, charset.Raw
		case ok:
			return record, r.format.charset
		}
	}
	return container.Record{Time: r.readAt, Text: line.raw, Partial: line.unfinished}, r.format.charset
}

// endSilentLanes ends what other streams hold, once they have been silent for too long. A busy
// input never reaches its caller's timeout, so this goes by the records' own times and offsets.
func (r *Reader) endSilentLanes(ctx context.Context, now *container.Record, offset int64) (err error) {
	for i := range r.lanes {
		switch l := &r.lanes[i]; {
		case err != nil || l.stream == now.Stream || !l.holds():
		case offset-l.lastEnd > maxLagBytes:
			err = r.endLane(ctx, l)
		case now.Stream != container.None && len(l.parts) == 0 && now.Time.Sub(l.lastTime) > r.format.holdTimeout:
			err = r.release(ctx, l)
		}
	}
	return err
}

// endLane gives up all that a lane keeps.
func (r *Reader) endLane(ctx context.Context, l *lane) error {
	if err := r.cutParts(ctx, l, true, true); err != nil {
		return err
	}
	return r.release(ctx, l)
}

func (l *lane) addPart(text []byte, p part) {
	if n := len(l.parts); n > 0 && len(text) == 0 {
		l.parts[n-1].at.End = p.at.End
		return
	}
	l.raw, l.parts = append(l.raw, text...), append(l.parts, p)
}

// dropCR removes the first half of a CRLF that the runtime cut in two.
func (l *lane) dropCR() {
	if bytes.HasSuffix(l.raw, []byte("\r")) {
		l.raw = l.raw[:len(l.raw)-1]
		l.parts[len(l.parts)-1].bytes--
	}
}

// cutParts joins the pieces of the lane's line that later records can't change: all, if it is whole.
// Decoding comes only now, since a runtime cuts lines inside characters.
func (r *Reader) cutParts(ctx context.Context, l *lane, whole, ended bool) error {
	room, raw, parts := r.format.pieceBytes(r.format.joinsLines(l)), l.raw, l.parts
	for len(l.parts) > 0 {
		first := &l.parts[0]
		if !whole && len(l.raw) < first.charset.SourceBytes(room)+lookaheadBytes {
			break
		}
		first.charset.Decode(&r.decoded, &r.scratch, l.raw, l.next.shift, room)
		p := piece{Decoded: r.decoded}
		p.raw, p.unfinished = l.raw[:p.Used], p.Used < len(l.raw)
		p.ended = ended && !p.unfinished
		used, into := l.locate(&p)
		if err := r.join(ctx, l, &p, &first.origin, first.charset); err != nil {
			return err
		}
		l.drop(p.Used, used, into)
		r.carrying = r.carrying && r.keepsCarried()
	}
	if len(l.raw) < len(raw) || len(l.parts) < len(parts) {
		l.raw, l.parts = append(raw[:0], l.raw...), slices.Delete(parts, 0, len(parts)-len(l.parts))
	}
	return nil
}

// locate sets the range of a piece at the start of raw. It returns how many parts that uses up, and
// how many bytes of the next.
func (l *lane) locate(p *piece) (used, into int) {
	p.at.Begin, into = l.parts[0].at.Begin, p.Used
	for ; used < len(l.parts) && (!p.unfinished || into >= l.parts[used].bytes); used++ {
		p.at.End, into = l.parts[used].at.End, into-l.parts[used].bytes
	}
	if into > 0 {
		next := l.parts[used].at
		p.at.End = min(next.Begin+int64(into), next.End) // a carried part has no room in this input
	}
	return used, into
}

func (l *lane) drop(bytes, parts, into int) {
	if l.raw, l.parts = l.raw[bytes:], l.parts[parts:]; into > 0 {
		first := &l.parts[0]
		first.bytes, first.at.Begin = first.bytes-into, l.next.offset
		first.carried = offsetMoved(first.carried, into)
	}
}
