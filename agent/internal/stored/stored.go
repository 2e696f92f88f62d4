// Package stored shows and tends what a pipeline keeps in its data directory: WAL channels and dead
// letters. Nothing here needs the directory's lock.
package stored

import (
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/pipelines/event"
)

// jsonEvent is an event as the commands print it.
type jsonEvent struct {
	Body string `json:"body"`
	// Raw is the exact body, where that is not UTF-8 and so can't stand in JSON as it is.
	Raw     []byte            `json:"body_base64,omitempty"`
	Time    time.Time         `json:"time"`
	Headers map[string]string `json:"headers"`
}

func eventAt(b *event.Batch, i int) jsonEvent {
	e := jsonEvent{Body: string(b.Body(i)), Time: b.Time(i).UTC(), Headers: map[string]string{}}
	if !utf8.ValidString(e.Body) {
		e.Raw = b.Body(i)
	}
	for _, h := range b.AppendHeaders(nil, i) {
		e.Headers[h.Name] = h.Value
	}
	return e
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
