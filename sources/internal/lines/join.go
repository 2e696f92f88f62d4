package lines

import (
	"context"
	"slices"
	"strconv"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/container"
)

// streamHeaders has the header of each container.Stream.
var streamHeaders = [...][]event.Header{
	container.Stdout: {{Name: "stream", Value: container.Stdout.String()}},
	container.Stderr: {{Name: "stream", Value: container.Stderr.String()}},
}

// joinPieces is takePieces for a format that joins lines.
func (r *Reader) joinPieces(ctx context.Context, ended bool) error {
	var p piece
	for r.split.peek(&p, ended) {
		var err error
		o := origin{from: r.split.position(), time: r.readAt}
		if r.format.container {
			err = r.takeRecord(ctx, &p, &o)
		} else {
			err = r.join(ctx, &r.lanes[0], &p, &o, r.split.charset)
		}
		if err != nil {
			return err
		}
		r.split.take(&p)
		if r.carrying && r.hasFullBatch() {
			if err := r.endCarried(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// joinsLines reports whether multiline applies to a lane.
func (f *Format) joinsLines(l *lane) bool {
	return f.rule != nil && (!f.container || l.stream != container.None)
}

// pieceBytes returns the longest piece of a line. One that is joined leaves room for an LF before it.
func (f *Format) pieceBytes(joined bool) int {
	if joined {
		return f.maxEventBytes - 1
	}
	return f.maxEventBytes
}

// join adds a piece, decoded from c, to the lane's event, or begins another with it.
func (r *Reader) join(ctx context.Context, l *lane, p *piece, o *origin, c *charset.Charset) error {
	h, state, continues := &l.held, l.next.state, l.next.inLine
	if !continues && r.format.joinsLines(l) {
		state, continues = r.format.rule(state, p.Text)
		continues = continues && l.next.inEvent
	}
	newLine := continues && !l.next.inLine
	if h.some && (!continues || !r.fits(h, p, newLine, c)) {
		if err := r.finish(ctx, l, continues); err != nil {
			return err
		}
	}
	if !h.some {
		*h = held{origin: *o, some: true, first: l.next, at: p.at, text: h.text, raw: h.raw, charset: c}
		h.first.offset, h.first.inEvent = p.at.Begin, continues
		if !continues {
			h.first.state = 0
		}
	}
	h.add(p, newLine, c, r.format.deadLetter)
	h.ownBegin = min(l.runBegin, p.at.End-1)
	l.next = bookmark{offset: p.at.End, state: state, inLine: p.unfinished, inEvent: true, ended: p.ended && r.format.container}
	if p.unfinished {
		l.next.shift = p.Shift
	}
	if !r.format.joinsLines(l) {
		return r.release(ctx, l)
	}
	return nil
}

// fits also bounds the raw bytes, of which any number can give no text.
func (r *Reader) fits(h *held, p *piece, newLine bool, c *charset.Charset) bool {
	room := r.format.maxEventBytes - len(h.text)
	if newLine {
		room--
	}
	return len(p.Text) <= room && len(h.raw) <= c.SourceBytes(r.format.maxEventBytes)
}

func (h *held) add(p *piece, newLine bool, c *charset.Charset, keepRaw bool) {
	if newLine {
		h.text = append(h.text, '\n')
	}
	h.text, h.at.End = append(h.text, p.Text...), p.at.End
	if keepRaw {
		if newLine {
			h.raw = append(h.raw, lineFeed(c)...)
		}
		h.raw = append(h.raw, p.raw...)
	}
	if p.BadBytes > 0 && h.badBytes == 0 {
		h.charset, h.badAt = c, p.at.Begin+int64(p.FirstBad)
		h.badIsUTF8 = p.isMisreadUTF8(c)
	}
	h.badBytes += p.BadBytes
}

// lineFeeds has LF in ASCII, UTF-16, UTF-32 and EBCDIC.
var lineFeeds = [][]byte{{'\n'}, {'\n', 0}, {0, '\n'}, {'\n', 0, 0, 0}, {0, 0, 0, '\n'}, {0x25}}

func lineFeed(c *charset.Charset) []byte {
	return lineFeeds[slices.IndexFunc(lineFeeds, func(lf []byte) bool {
		text, whole := c.LineEnd(lf, 0)
		return text == 0 && whole == len(lf)
	})]
}

// release ends the lane's event. Only the rest of a line that is being split goes on with it.
func (r *Reader) release(ctx context.Context, l *lane) error {
	if !l.held.some {
		return nil
	}
	err := r.finish(ctx, l, l.next.inLine)
	if !l.next.inLine {
		l.next.inEvent, l.next.state = false, 0
	}
	return err
}

// finish moves what is held to the batch or the dead letters. Until it is there, it counts as held,
// so that a batch that leaves to make room for it doesn't cover it.
func (r *Reader) finish(ctx context.Context, l *lane, unfinished bool) error {
	h := &l.held
	p := piece{at: h.at, continues: h.first.inEvent, unfinished: unfinished}
	p.BadBytes, p.FirstBad = h.badBytes, int(h.badAt-h.at.Begin)
	headers := streamHeaders[l.stream]
	if p.continues || unfinished || h.carried != nil {
		headers = slices.Concat(headers, h.carried, splitHeaders(p.continues, unfinished))
	}
	// A channel that drops repeats takes a range for one event's alone.
	at := h.at
	if r.format.env.ExactlyOnce && h.ownBegin > at.Begin {
		headers = append(slices.Clip(headers), event.Header{Name: offsetHeader, Value: strconv.FormatInt(at.Begin, 10)})
		at.Begin = h.ownBegin
	}
	to, body := &r.batch, h.text
	if r.format.rejects(h.charset, &p.Decoded) {
		to, body, headers = &r.letters, h.raw, withShift(headers, h.first.shift)
	}
	if isFull(*to, len(body)) && !r.carrying {
		if err := r.emit(ctx); err != nil {
			return err
		}
	}
	if *to == nil {
		r.begin(to, len(body))
	}
	(*to).Append(body, h.time, at, headers...)
	r.note(&p, h.charset, h.badIsUTF8)
	if r.format.container && l.stream == container.None && !p.continues {
		r.tally.unparsedLines++
	}
	h.some, h.text, h.raw = false, h.text[:0], h.raw[:0]
	r.carrying = r.carrying && r.keepsCarried()
	return nil
}
