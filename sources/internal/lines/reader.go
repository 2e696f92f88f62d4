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
// file, or before a read that may block. Call End when no more will come. After an error from Emit
// or the dead-letter store, the Reader is of no more use.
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
}

// NewReader returns a Reader that has read nothing yet.
func (f *Format) NewReader(in Input) *Reader {
	return &Reader{
		format: f, in: in, emitted: in.From.Offset,
		split: splitter{charset: f.charsetFor(in.From.Mark), maxEventBytes: f.maxEventBytes, noSum: in.NoSum, at: in.From},
	}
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

// Flush emits the lines that are complete, and keeps a last one that has no line end yet.
func (r *Reader) Flush(ctx context.Context) error {
	err := r.emit(ctx)
	r.logBadBytes()
	r.split.rest()
	return err
}

// End emits all that was read, a last line without a line end included.
func (r *Reader) End(ctx context.Context) error {
	if err := r.takePieces(ctx, true); err != nil {
		return err
	}
	return r.Flush(ctx)
}

// Release emits the held multiline event, whose timeout has passed. It keeps a line without a line
// end, and a container's unfinished partial lines.
func (r *Reader) Release(ctx context.Context) error { return r.Flush(ctx) }

// Holds reports whether a joined event is held, and whether bytes without a line end are pending.
func (r *Reader) Holds() (event, partialLine bool) { return false, len(r.split.pending()) > 0 }

// Offset returns where the next byte to be read lies in the input.
func (r *Reader) Offset() int64 { return r.split.at.Offset + int64(len(r.split.pending())) }

// HandOver ends this input at end, and returns the Reader of the one that follows it.
func (r *Reader) HandOver(ctx context.Context, next Input) (_ *Reader, end Position, carried bool, err error) {
	if err := r.End(ctx); err != nil {
		return nil, Position{}, false, err
	}
	return r.format.NewReader(next), r.split.position(), false, nil
}

// Warned returns what Input.Warned should be for a later Reader of the same input.
func (r *Reader) Warned() bool { return r.in.Warned }

func (r *Reader) takePieces(ctx context.Context, ended bool) error {
	var p piece
	for r.split.peek(&p, ended) {
		to, body := &r.batch, p.Text
		if r.format.rejects(r.split.charset, &p.Decoded) {
			to, body = &r.letters, p.raw
		}
		if b := *to; b != nil && (b.Size()+len(body) > batchBytes || b.Len() == batchEvents) {
			if err := r.emit(ctx); err != nil {
				return err
			}
		}
		if *to == nil {
			*to = r.newBatch()
			if to == &r.batch {
				r.batch.Grow(max(len(body), r.expectedBytes()))
			}
		}
		headers := splitHeaders(p.continues, p.unfinished)
		if to == &r.letters {
			headers = withShift(headers, r.split.at.Shift)
		}
		(*to).Append(body, r.readAt, p.at, headers...)
		if p.BadBytes > 0 || p.unfinished {
			r.note(&p)
		}
		r.split.take(&p)
	}
	return nil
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
	end := r.split.position()
	if end.Offset == r.emitted {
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
