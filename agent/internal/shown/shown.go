// Package shown is how the commands print events.
package shown

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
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
	encoder := json.NewEncoder(JSONLines(out))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// JSONLines returns a writer of whole lines of JSON. It escapes the characters that JSON allows raw and that can
// steer a terminal: DEL, the C1 controls, and those that turn the text's direction.
func JSONLines(out io.Writer) io.Writer { return jsonLines{out} }

type jsonLines struct{ out io.Writer }

func (j jsonLines) Write(lines []byte) (int, error) {
	steers := func(r rune) bool { return r >= 0x7F && (r <= 0x9F || unicode.Is(unicode.Bidi_Control, r)) }
	var escaped []byte
	rest := lines
	for at := bytes.IndexFunc(rest, steers); at >= 0; at = bytes.IndexFunc(rest, steers) {
		r, size := utf8.DecodeRune(rest[at:])
		escaped, rest = fmt.Appendf(append(escaped, rest[:at]...), `\u%04x`, r), rest[at+size:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	if _, err := j.out.Write(rest); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// Pairs returns name="value" for each, in the names' order.
func Pairs(values map[string]string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+"="+strconv.Quote(values[name]))
	}
	return strings.Join(all, " ")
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
