package lines

import (
	"context"
	"io"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
)

// A batch leaves before it would pass either limit. A longer event has a batch to itself.
const (
	batchBytes  = 256 << 10
	batchEvents = 8192
)

// Input describes what a Reader reads, and where its batches go.
type Input struct {
	// Stream is the batches' stream, and Headers are given to every event.
	Stream  string
	Headers []event.Header
	// Place names the input in logs: a path, or a peer's address.
	Place string
	// From is where the first byte read lies in the input.
	From Position
	// NoSum spares the work of Position.Sum, which then stays as it is in From.
	NoSum bool
	// Warned says that the input is known not to be UTF-8, and was warned of.
	Warned bool
	// Emit takes over a batch, which may be empty. Once that is safe, reading can resume at end.
	Emit func(ctx context.Context, b *event.Batch, end Position) error
}

// Reader makes batches of one input's lines. It is for one goroutine.
//
// Call Fill while bytes are at hand, and Flush before waiting for more: at the present end of a
// file, or before a read that may block. Call End when no more will come. The Reader has no
// timer: while it Holds something, the caller decides when to Release or End that. After an
// error from Emit or the dead-letter store, the Reader is of no more use.
type Reader struct {
	format *Format
	in     Input
	split  splitter
	// more says that the last read filled the buffer; readAt is its time.
	more   bool
	readAt time.Time
	// batch and letters hold what was taken since the offset emitted. Each is nil when empty.
	batch, letters *event.Batch
	emitted        int64
	tally          tally
	// lanes is nil where each line is an event. The others spare the lanes allocations.
	lanes             []lane
	unquoted, scratch []byte
	decoded           charset.Decoded
	// carrying says that a lane keeps text of an earlier input. No batch leaves meanwhile.
	carrying bool
}

// NewReader returns a Reader that has read nothing yet.
func (f *Format) NewReader(in Input) *Reader {
	r := &Reader{format: f, in: in, emitted: in.From.Offset, lanes: f.newLanes(in.From)}
	r.split = splitter{charset: f.charsetFor(in.From.Mark), maxEventBytes: f.pieceBytes(f.rule != nil), noSum: in.NoSum, at: in.From}
	if f.container {
		r.split.charset, r.split.maxEventBytes, r.split.noMark = charset.Raw, f.maxEventBytes+recordSlackBytes, true
	}
	return r
}

// Fill reads from src once, and emits the batches that this fills. It returns the error of that
// read as it came, io.EOF too; the Reader can go on after one.
func (r *Reader) Fill(ctx context.Context, src io.Reader) error {
	var readErr error
	r.more, readErr = r.split.fill(src)
	r.readAt = time.Now()
	if err := r.takePieces(ctx, false); err != nil {
		return err
	}
	return readErr
}

// Flush emits the events that are complete. It keeps a held event, and a last line that has no line
// end yet; no position that is emitted passes the first byte of either.
func (r *Reader) Flush(ctx context.Context) error {
	err := r.emit(ctx)
	r.logBadBytes()
	r.split.rest()
	r.unquoted, r.scratch, r.decoded.Text = shrunk(r.unquoted[:0]), shrunk(r.scratch[:0]), nil
	for i := range r.lanes {
		r.lanes[i].rest()
	}
	return err
}

// Release emits the held multiline event, whose timeout has passed. It keeps a line without a line
// end, and a container's unfinished partial lines.
func (r *Reader) Release(ctx context.Context) error {
	for i := range r.lanes {
		if err := r.release(ctx, &r.lanes[i]); err != nil {
			return err
		}
	}
	return r.flushAll(ctx)
}

// End emits all that was read, a last line without a line end included. Should more come, the rest
// of that line is a new event, unless it is only the line end.
func (r *Reader) End(ctx context.Context) error {
	if err := r.takePieces(ctx, true); err != nil {
		return err
	}
	for i := range r.lanes {
		if err := r.endLane(ctx, &r.lanes[i]); err != nil {
			return err
		}
	}
	return r.Flush(ctx)
}

// Holds reports whether a joined event is held, and whether bytes without a line end are pending.
// An event that is still held after Release is a container's unfinished line, which only End emits.
func (r *Reader) Holds() (event, partialLine bool) {
	for i := range r.lanes {
		event = event || r.lanes[i].holds()
	}
	return event, len(r.split.pending()) > 0
}

// IsBetweenLines reports whether the next byte begins a line, and no byte-order mark bears on it.
func (r *Reader) IsBetweenLines() bool {
	return len(r.split.pending()) == 0 && !r.split.at.InLine && r.split.at.Mark == ""
}

// Offset returns where the next byte to be read lies in the input.
func (r *Reader) Offset() int64 { return r.split.at.Offset + int64(len(r.split.pending())) }

// Warned returns what Input.Warned should be for a later Reader of the same input.
func (r *Reader) Warned() bool { return r.in.Warned }

func (r *Reader) takePieces(ctx context.Context, ended bool) error {
	if r.lanes != nil {
		return r.joinPieces(ctx, ended)
	}
	if err := r.takePlain(ctx); err != nil {
		return err
	}
	var p piece
	for r.split.peek(&p, ended) {
		to, body := &r.batch, p.Text
		if r.format.rejects(r.split.charset, &p.Decoded) {
			to, body = &r.letters, p.raw
		}
		if isFull(*to, len(body)) {
			if err := r.emit(ctx); err != nil {
				return err
			}
		}
		if *to == nil {
			r.begin(to, len(body))
		}
		headers := splitHeaders(p.continues, p.unfinished)
		if to == &r.letters {
			headers = withShift(headers, r.split.at.Shift)
		}
		(*to).Append(body, r.readAt, p.at, headers...)
		if p.BadBytes > 0 || p.unfinished {
			r.note(&p, r.split.charset, p.BadBytes > 0 && p.isMisreadUTF8(r.split.charset))
		}
		r.split.take(&p)
	}
	return nil
}

// isFull reports whether b, which may be nil, has no room for another event of so many bytes.
func isFull(b *event.Batch, bytes int) bool {
	return b != nil && (b.Size()+bytes > batchBytes || b.Len() >= batchEvents)
}

// begin makes the batch or the dead letters, for a first event of so many bytes.
func (r *Reader) begin(to **event.Batch, bytes int) {
	if *to = r.newBatch(); to == &r.batch {
		r.batch.Grow(max(bytes, r.expectedBytes()))
	}
}

// expectedBytes guesses the size of the batch that begins now, so that a small input gets a small one.
func (r *Reader) expectedBytes() int {
	pending := len(r.split.pending())
	switch {
	case r.more:
		return batchBytes
	case r.split.charset != charset.Raw:
		pending += pending / 2 // two bytes of Chinese become three
	}
	return min(pending, batchBytes)
}

func (r *Reader) newBatch() *event.Batch {
	b := event.New(r.in.Stream)
	for _, h := range r.in.Headers {
		b.SetHeader(h)
	}
	return b
}

// emit stores the dead letters first, since the batch's commit covers them too.
func (r *Reader) emit(ctx context.Context) error {
	end := r.position()
	if r.carrying || end.Offset == r.emitted && r.batch == nil && r.letters == nil {
		return nil
	}
	if err := r.storeLetters(ctx); err != nil {
		return err
	}
	b := r.batch
	if b == nil {
		b = r.newBatch()
	}
	r.count(end.Offset - r.emitted)
	r.batch, r.emitted = nil, end.Offset
	return r.in.Emit(ctx, b, end)
}

// splitHeader tells which piece of an over-long line an event is.
const splitHeader = "split"

var (
	firstPiece  = []event.Header{{Name: splitHeader, Value: "first", Forward: true}}
	middlePiece = []event.Header{{Name: splitHeader, Value: "middle", Forward: true}}
	lastPiece   = []event.Header{{Name: splitHeader, Value: "last", Forward: true}}
)

func splitHeaders(continues, unfinished bool) []event.Header {
	switch {
	case continues && unfinished:
		return middlePiece
	case continues:
		return lastPiece
	case unfinished:
		return firstPiece
	}
	return nil
}
