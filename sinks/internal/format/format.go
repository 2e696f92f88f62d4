// Package format turns an event into the bytes that a sink sends.
package format

import (
	"bytes"
	"encoding/json"
	"time"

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
	Body    string            `json:"body"`
	Time    time.Time         `json:"time"`
	Headers map[string]string `json:"headers"`
}

// Append appends event i to dst, with no line end. In JSON, bytes that are not UTF-8 become U+FFFD.
func (s Settings) Append(dst []byte, b *event.Batch, i int) []byte {
	if !s.Rewrites() {
		return append(dst, b.Body(i)...)
	}
	e := jsonEvent{string(b.Body(i)), b.Time(i).UTC(), map[string]string{}}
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
