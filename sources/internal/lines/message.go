package lines

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
)

// CheckMessages reports what keeps the settings from reading messages whose framing is ASCII.
func (s *Settings) CheckMessages(c component.Checker) {
	s.Check(c)
	if set, err := s.charset(); err == nil && string(lineFeed(set)) != "\n" {
		c.Errorf("charset", "messages can't be in %s, since their framing and headers are ASCII", set.Name())
	}
}

// MessageFormat is a Format for a source that finds the ends of its messages itself.
type MessageFormat struct {
	*Format
	marked        *charset.Charset
	warnedNotUTF8 sync.Once
	badLog        rate.Sometimes
}

// NewMessageFormat returns the format that checked settings describe.
func NewMessageFormat(s Settings, env component.Env) (*MessageFormat, error) {
	f, err := NewFormat(s, env)
	if err != nil {
		return nil, err
	}
	return &MessageFormat{Format: f, marked: f.charsetFor("UTF-8"), badLog: rate.Sometimes{Interval: badLogInterval}}, nil
}

// WindowBytes returns how many bytes of a message prove that it must be split, and where.
func (f *MessageFormat) WindowBytes() int {
	return f.charset.SourceBytes(f.maxEventBytes) + lookaheadBytes
}

// Message is what is known of a message from one piece to the next.
type Message struct {
	// Place names the sender in logs.
	Place string
	// UTF8 says that a byte-order mark overrides the charset.
	UTF8 bool

	continues bool
	shift     charset.Shift
}

// MessagePiece is a message, or part of an over-long one. It lasts until the next is decoded.
type MessagePiece struct {
	charset.Decoded
	// Headers mark a piece of a split message.
	Headers []event.Header
	// Rejected says that the piece is for Reject, and is no event.
	Rejected bool

	raw     []byte
	charset *charset.Charset
	from    charset.Shift
}

// MessageDecoder decodes messages with a format's policy. It is for one goroutine.
type MessageDecoder struct {
	format  *MessageFormat
	scratch []byte
	// Since the last Flush.
	letters  map[*charset.Charset]*event.Batch
	tally    tally
	badPlace string
}

// NewDecoder returns a decoder that holds nothing yet.
func (f *MessageFormat) NewDecoder() *MessageDecoder {
	return &MessageDecoder{format: f, letters: map[*charset.Charset]*event.Batch{}}
}

// Decode sets p to the next piece of m, whose remaining bytes raw is. If more is set, raw is only
// the first of them, and at least WindowBytes.
func (d *MessageDecoder) Decode(p *MessagePiece, m *Message, raw []byte, more bool) {
	if p.charset, p.from = d.format.charset, m.shift; m.UTF8 {
		p.charset = d.format.marked
	}
	p.charset.Decode(&p.Decoded, &d.scratch, raw, m.shift, d.format.maxEventBytes)
	unfinished := more || p.Used < len(raw)
	p.raw, p.Headers, p.Rejected = raw[:p.Used], splitHeaders(m.continues, unfinished), d.format.rejects(p.charset, &p.Decoded)
	if unfinished && !m.continues {
		d.tally.splitLines++
	}
	if p.BadBytes > 0 {
		d.noteBad(p, m.Place)
	}
	m.continues, m.shift = unfinished, p.Shift
}

func (d *MessageDecoder) noteBad(p *MessagePiece, place string) {
	if p.charset == charset.Raw {
		d.format.warnedNotUTF8.Do(func() {
			d.format.env.Log.Warn(`a message is not UTF-8 and passes unchanged; to convert such, set charset, such as "GBK"`, "input", place)
		})
		return
	}
	d.tally.badEvents++
	d.tally.badBytes += int64(p.BadBytes)
	d.badPlace = place
}

// Reject keeps a piece's raw bytes as a dead letter, in the form that Revise reads.
func (d *MessageDecoder) Reject(p *MessagePiece, t time.Time, headers []event.Header) {
	letters := d.letters[p.charset]
	if letters == nil {
		letters = event.New("")
		d.letters[p.charset] = letters
	}
	headers = withShift(slices.Concat(headers, p.Headers), p.from)
	if p.charset != d.format.charset {
		headers = append(headers, event.Header{Name: markHeader, Value: p.charset.Name()})
	}
	letters.Append(p.raw, t, event.Range{}, headers...)
}

// Flush stores the dead letters, and counts and logs what was met. It returns the events and bytes
// that were not stored because ctx ended.
func (d *MessageDecoder) Flush(ctx context.Context) (lostEvents, lostBytes int) {
	d.count()
	for c, letters := range d.letters {
		if d.format.env.DeadLetters.Put(ctx, letters, notValid(c)) != nil {
			lostEvents, lostBytes = lostEvents+letters.Len(), lostBytes+letters.Size()
		}
		letters.Release()
	}
	clear(d.letters)
	return lostEvents, lostBytes
}

func (d *MessageDecoder) count() {
	t, env := &d.tally, &d.format.env
	if t.splitLines > 0 {
		env.Status.Count("split_lines", t.splitLines)
	}
	if t.badEvents > 0 {
		env.Status.Count("decode_error_events", t.badEvents)
		env.Status.Count("decode_error_bytes", t.badBytes)
		d.format.badLog.Do(d.logBadBytes)
	}
	*t = tally{}
}

func (d *MessageDecoder) logBadBytes() {
	message := "bytes that the charset lacks were replaced by U+FFFD"
	if d.format.deadLetter {
		message = "messages with bytes that the charset lacks went to the dead-letter store"
	}
	env := &d.format.env
	counters := env.Status.Counters()
	env.Log.Warn(message, "input", d.badPlace,
		"events_so_far", counters["decode_error_events"], "bad_bytes_so_far", counters["decode_error_bytes"])
}
