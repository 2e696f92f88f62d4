// Package shown is how the commands print events.
package shown

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/pipelines/event"
)

// Event is an event in JSON.
type Event struct {
	Body string `json:"body"`
	// Raw is the exact body, where that is not UTF-8 and so can't stand in JSON as it is.
	Raw     []byte            `json:"body_base64,omitempty"`
	Time    time.Time         `json:"time"`
	Headers map[string]string `json:"headers"`
}

// EventAt returns event i, which lasts as long as b.
func EventAt(b *event.Batch, i int) Event {
	e := Event{Body: string(b.Body(i)), Time: b.Time(i).UTC(), Headers: map[string]string{}}
	if !utf8.ValidString(e.Body) {
		e.Raw = b.Body(i)
	}
	for _, h := range b.AppendHeaders(nil, i) {
		e.Headers[h.Name] = h.Value
	}
	return e
}

// PrintJSON prints a value on a line of its own.
func PrintJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Line keeps users' text on one line and from steering the terminal, with Go's escapes for all but the tab.
func Line(text string) string {
	var line strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; r == '\t' || strconv.IsGraphic(r) && utf8.ValidString(character) {
			line.WriteString(character)
		} else {
			line.WriteString(strings.Trim(strconv.Quote(character), `"`))
		}
		text = text[size:]
	}
	return line.String()
}
