package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/lines"
)

// The most headers of one event, and of all the events of a request.
const (
	maxEventHeaders   = 256
	maxRequestHeaders = 1_000_000
)

// jsonReader adds the values of one JSON body to the parser's batch.
type jsonReader struct {
	*parser
	peer     string
	now      time.Time
	splitter *lines.MessageDecoder
	headers  int
}

// readJSON reads a sequence of values. An array holds envelopes; any other value is one event.
func (p *parser) readJSON(ctx context.Context, in input, set *charset.Charset) error {
	text, err := decode(in.data, set)
	if err != nil {
		return err
	}
	format, err := lines.NewMessageFormat(lines.Settings{MaxEventSize: p.settings.MaxEventSize}, p.env)
	if err != nil {
		return err
	}
	r := &jsonReader{parser: p, peer: in.peer, now: time.Now(), splitter: format.NewDecoder()}
	for values := json.NewDecoder(bytes.NewReader(text)); ; {
		begin := len(text) - len(bytes.TrimLeft(text[values.InputOffset():], " \t\r\n"))
		if begin == len(text) {
			break
		}
		if text[begin] == '[' {
			err = r.readArray(values)
		} else {
			err = r.readValue(values)
		}
		if err != nil {
			return fmt.Errorf("the JSON that begins on line %d: %w", 1+bytes.Count(text[:begin], []byte("\n")), err)
		}
	}
	r.splitter.Flush(ctx) // only counts: without a charset, nothing is given up
	p.env.Status.Count("read_bytes", int64(len(in.data)))
	return nil
}

// decode refuses bad bytes, since JSON that has them can't be kept as it was sent.
func decode(data []byte, set *charset.Charset) ([]byte, error) {
	marked, length, _ := charset.Marked(data, true)
	if marked != nil {
		set = marked
	}
	var d charset.Decoded
	var scratch []byte
	set.Decode(&d, &scratch, data[length:], 0, charset.MaxCharBytes*(len(data)+1))
	if d.BadBytes > 0 {
		return nil, fmt.Errorf("byte %d of the JSON is not valid in its charset; name that in the Content-Type, or in the source's charset", length+d.FirstBad)
	}
	return d.Text, nil
}

func (r *jsonReader) readArray(values *json.Decoder) error {
	_, err := values.Token()
	for n := 1; err == nil && values.More(); n++ {
		if err = r.readElement(values); err != nil {
			return fmt.Errorf("element %d: %w", n, err)
		}
	}
	if err == nil {
		_, err = values.Token()
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *jsonReader) readElement(values *json.Decoder) error {
	var value json.RawMessage
	if err := values.Decode(&value); err != nil {
		return err
	}
	e, err := openEnvelope(value, r.now)
	if err != nil {
		return err
	}
	return r.add(e)
}

// readValue keeps a value that is no envelope as it was written, but on one line.
func (r *jsonReader) readValue(values *json.Decoder) error {
	var value json.RawMessage
	if err := values.Decode(&value); err != nil {
		return err
	}
	if bytes.Contains(value, []byte(`"body"`)) {
		if e, err := openEnvelope(value, r.now); err == nil {
			return r.add(e)
		}
	}
	if bytes.ContainsAny(value, "\r\n") {
		var line bytes.Buffer
		if err := json.Compact(&line, value); err != nil {
			return err
		}
		value = line.Bytes()
	}
	return r.add(envelope{body: value, time: r.now})
}

func (r *jsonReader) add(e envelope) error {
	if len(e.headers) > maxEventHeaders {
		return refuse(http.StatusRequestEntityTooLarge, "an event has at most %d headers", maxEventHeaders)
	}
	var piece lines.MessagePiece
	message := lines.Message{Place: r.peer}
	for rest, first := e.body, true; first || len(rest) > 0; rest, first = rest[piece.Used:], false {
		r.splitter.Decode(&piece, &message, rest, false)
		headers := e.headers
		if piece.Headers != nil {
			headers = slices.Concat(piece.Headers, slices.DeleteFunc(slices.Clone(headers), isSplit))
		}
		if r.headers += len(headers); r.headers > maxRequestHeaders {
			return refuse(http.StatusRequestEntityTooLarge, "the events of a request have at most %d headers in all", maxRequestHeaders)
		}
		r.batch.Append(piece.Text, e.time, event.Range{}, headers...)
		if err := r.count(1); err != nil {
			return err
		}
	}
	return nil
}
