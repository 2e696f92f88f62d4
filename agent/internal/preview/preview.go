// Package preview prints what a pipeline would make of a sample.
package preview

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/pipelines"
)

// Print prints the outcomes, or at most limit if that is not 0.
func Print(to io.Writer, outcomes iter.Seq2[pipelines.Outcome, error], limit uint, asJSON bool) error {
	out := bufio.NewWriter(to)
	var events, dropped, failed uint
	for o, err := range outcomes {
		if events++; err == nil && asJSON {
			err = printJSON(out, o)
		} else if err == nil {
			err = printText(out, events, o)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		if o.DroppedBy != "" {
			dropped++
		} else if o.DeadLetter != "" || slices.ContainsFunc(o.Sinks, func(s pipelines.SinkOutcome) bool { return s.DeadLetter != "" }) {
			failed++
		}
		if events == limit {
			break
		}
	}
	if !asJSON {
		fmt.Fprintf(out, "Events: %d, of which dropped: %d, dead letters: %d\n", events, dropped, failed)
	}
	return out.Flush()
}

func printJSON(out io.Writer, o pipelines.Outcome) error {
	type sink struct {
		Name       string            `json:"name"`
		Values     map[string]string `json:"values,omitempty"`
		DeadLetter string            `json:"dead_letter,omitempty"`
	}
	var sinks []sink
	for _, s := range o.Sinks {
		sinks = append(sinks, sink(s))
	}
	return shown.PrintJSON(out, struct {
		shown.Event
		DroppedBy  string   `json:"dropped_by,omitempty"`
		DeadLetter string   `json:"dead_letter,omitempty"`
		Route      string   `json:"route,omitempty"`
		Channels   []string `json:"channels,omitempty"`
		Sinks      []sink   `json:"sinks,omitempty"`
	}{shown.EventAt(o.Batch, o.Index), o.DroppedBy, o.DeadLetter, o.Route, o.Channels, sinks})
}

func printText(out io.Writer, number uint, o pipelines.Outcome) error {
	e := shown.EventAt(o.Batch, o.Index)
	fmt.Fprintf(out, "event %d at %s\n", number, e.Time.Format(time.RFC3339Nano))
	for line := range strings.SplitSeq(e.Body, "\n") {
		fmt.Fprintf(out, "  | %s\n", shown.Line(line))
	}
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(out, "  %s: %s\n", label, shown.Line(text))
		}
	}
	row("headers", shown.Pairs(e.Headers))
	row("dropped by", o.DroppedBy)
	row("dead letter", o.DeadLetter)
	row("route", o.Route)
	row("channels", strings.Join(o.Channels, ", "))
	for _, sink := range o.Sinks {
		row("sink."+sink.Name, shown.Pairs(sink.Values))
		row("dead letter of sink."+sink.Name, sink.DeadLetter)
	}
	_, err := fmt.Fprintln(out)
	return err
}
