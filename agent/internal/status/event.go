package status

import (
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/live"
)

// PrintEvent prints a tapped event on one line, and with headers these on a second.
func PrintEvent(out io.Writer, e live.Event, headers bool) error {
	text := shown.Line(fmt.Sprintf("%s %s | %s", e.Time.Local().Format("15:04:05.000"), e.Block, e.Body)) + "\n"
	if e.Skipped > 0 {
		text = fmt.Sprintf("(%d skipped)\n%s", e.Skipped, text)
	}
	if headers && len(e.Headers) > 0 {
		text += "  " + shown.Line(shown.Pairs(e.Headers)) + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// PrintEventJSON prints it as the other commands print events, with its block and the number skipped before it.
func PrintEventJSON(out io.Writer, e live.Event) error {
	event := shown.Event{Body: string(e.Body), Time: e.Time.UTC(), Headers: e.Headers}
	if !utf8.Valid(e.Body) {
		event.Raw = e.Body
	}
	if event.Headers == nil {
		event.Headers = map[string]string{}
	}
	return shown.PrintJSON(out, struct {
		shown.Event
		Block   string `json:"block"`
		Skipped int64  `json:"skipped"`
	}{event, e.Block, e.Skipped})
}
