package syslog

import (
	"bytes"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/outlet"
	"github.com/millrace/millrace/sources/syslog/internal/header"
)

// A batch leaves before it would pass either limit. A longer event has a batch to itself.
const (
	batchBytes  = 256 << 10
	batchEvents = 8192
)

// sender is where messages come from, and what is known of the one that is being taken.
type sender struct {
	name      string
	nameBytes []byte
	header    header.Header
	message   lines.Message
	// inMessage says that the next bytes continue a message, and have no header.
	inMessage bool
}

func (s *sender) rename(name string) { s.name, s.nameBytes = name, append(s.nameBytes[:0], name...) }

// keepHeader makes the header last longer than the buffer that it was read from.
func (s *sender) keepHeader() {
	for i, value := range s.header.Values {
		s.header.Values[i] = bytes.Clone(value)
	}
}

// worker makes batches of messages. It is for one goroutine at a time.
type worker struct {
	to      *outlet.Outlet
	status  *component.Status
	rawBody bool
	parser  *header.Parser
	decoder *lines.MessageDecoder
	piece   lines.MessagePiece
	draft   draft
	// Since the last Flush, dead letters included.
	events, bytes, readBytes int
}

func (s *source) newWorker(to *outlet.Outlet) *worker {
	return &worker{to: to, status: s.env.Status, rawBody: s.rawBody, parser: header.NewParser(s.zone), decoder: s.format.NewDecoder()}
}

// Received notes that so many bytes have just been read.
func (w *worker) Received(bytes int) {
	w.readBytes += bytes
	w.parser.SetNow(time.Now())
}

// take is a frame.Taker for the messages of one sender.
func (w *worker) take(from *sender, data []byte, more bool) (used int) {
	if !from.inMessage {
		if used = w.begin(from, data); more {
			from.keepHeader()
		}
	}
	from.inMessage = more
	for {
		w.decoder.Decode(&w.piece, &from.message, data[used:], more)
		w.add(from, &w.piece)
		if used += w.piece.Used; more || used == len(data) {
			return used
		}
	}
}

// begin reads a message's header, and returns where its body begins.
func (w *worker) begin(from *sender, data []byte) int {
	h := &from.header
	w.parser.Parse(h, data)
	if len(h.Values[header.Host]) == 0 {
		h.Values[header.Host] = from.nameBytes
	}
	from.message = lines.Message{Place: from.name, UTF8: h.UTF8}
	if w.rawBody {
		return 0
	}
	return h.BodyAt
}

func (w *worker) add(from *sender, p *lines.MessagePiece) {
	size := len(p.Text) + len(from.header.Values[header.StructuredData])
	if w.events >= batchEvents || w.events > 0 && w.bytes+size > batchBytes {
		w.Flush()
	}
	w.events, w.bytes = w.events+1, w.bytes+size
	if p.Rejected {
		w.decoder.Reject(p, from.header.Time, headersOf(from))
		return
	}
	w.draft.add(from, p.Text, p.Headers)
}

// Flush emits what was taken, and waits while a channel is full.
func (w *worker) Flush() {
	if w.readBytes > 0 {
		w.status.Count("read_bytes", int64(w.readBytes))
	}
	w.events, w.bytes, w.readBytes = 0, 0, 0
	if b := w.draft.finish(); b != nil {
		w.to.Emit(b)
	}
	w.to.Lose(w.decoder.Flush(w.to.Context()))
}
