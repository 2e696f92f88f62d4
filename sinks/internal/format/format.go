// Package format turns an event into the bytes that a sink sends.
package format

import (
	"bytes"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/pipelines/event"
)

// The values of the format attribute.
const (
	Text = "text"
	JSON = "json"
)

// Settings is embedded in the settings of sinks that take a format.
type Settings struct {
	Format string `hcl:"format" oneof:"text,json"`
}

type jsonEvent struct {
	Body string `json:"body"`
	// Exact is a body that is not UTF-8, which Body can only show with U+FFFD.
	Exact   []byte            `json:"body_base64,omitempty"`
	Time    time.Time         `json:"time"`
	Headers map[string]string `json:"headers"`
}

// Append appends event i to dst, with no line end.
func (s Settings) Append(dst []byte, b *event.Batch, i int) []byte {
	if !s.Rewrites() {
		return append(dst, b.Body(i)...)
	}
	e := jsonEvent{Body: string(b.Body(i)), Time: b.Time(i).UTC(), Headers: map[string]string{}}
	if !utf8.ValidString(e.Body) {
		e.Exact = b.Body(i)
	}
	for _, h := range b.AppendHeaders(nil, i) {
		e.Headers[h.Name] = h.Value
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // strings, and any time that an event can hold, always encode
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Rewrites reports whether Append gives anything but the event's body.
func (s Settings) Rewrites() bool { return s.Format != Text }
