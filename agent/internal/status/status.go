// Package status prints what a running agent tells of itself, and of its events.
package status

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/live"
)

// Unless all are asked for, a block shows so many of its files and of its troubles.
const (
	maxFiles    = 20
	maxTroubles = 3
)

// routine are the counters that the tables show in other words.
var routine = []string{"emitted_events", "delivered_events", "read_bytes"}

// Options choose what to print.
type Options struct {
	// Paths, unless empty, keeps only the files whose path holds one of these.
	Paths       []string
	All, AsJSON bool
}

// Print prints the status, which it may change.
func Print(out io.Writer, status *control.Status, options Options) error {
	keepFiles(status, options.Paths)
	if options.AsJSON {
		return shown.PrintJSON(out, status)
	}
	p := &page{Status: status, Options: options}
	p.heading()
	p.blocks()
	p.troubles()
	p.files()
	p.counters()
	_, err := io.WriteString(out, p.text.String())
	return err
}

type page struct {
	*control.Status
	Options
	text strings.Builder
}

// line is the one way onto the page, so nothing that the agent sends can steer the terminal.
func (p *page) line(format string, args ...any) {
	p.text.WriteString(shown.Line(strings.TrimRight(fmt.Sprintf(format, args...), " ")) + "\n")
}

func (p *page) ago(t time.Time) string { return span(p.Time.Sub(t).Seconds()) + " ago" }

func (p *page) heading() {
	broker := ""
	if p.Broker != "" {
		broker = "; broker on " + p.Broker
	}
	p.line("Agent:        %s, started %s; data in %s%s", p.Phase, p.ago(p.Started), p.DataDir, broker)
	if r := p.LastReload; r != nil && r.Error == "" {
		p.line("Last reload:  applied %s", p.ago(r.Time))
	} else if r != nil {
		p.line("Last reload:  REFUSED %s, so the pipeline from before it runs", p.ago(r.Time))
		for line := range strings.SplitSeq(strings.TrimSpace(r.Error), "\n") {
			p.line("  %s", line)
		}
	}
	if p.Phase == live.Starting || !slices.ContainsFunc(p.Blocks, func(b live.Block) bool { return b.Name != "" }) {
		return
	}
	var waiting, lost []string
	letters := "none"
	for _, b := range p.Blocks {
		switch {
		case b.LagBytes > 0:
			waiting = append(waiting, bytesize.Format(b.LagBytes)+" at "+b.ID())
		case b.Fill == nil || b.Fill.Bytes == 0:
		case b.Kind == "channel":
			waiting = append(waiting, bytesize.Format(b.Fill.Bytes)+" in "+b.ID())
		default:
			letters = fmt.Sprintf("%s of %s (%s); see 'agent dead-letter list'", bytesize.Format(b.Fill.Bytes), bytesize.Format(b.Fill.MaxBytes), state(b))
		}
		if losses := countersOf(b, isLoss); losses != "" {
			lost = append(lost, b.ID()+" "+losses)
		}
	}
	p.line("Backlog:      %s", cmp.Or(strings.Join(waiting, ", "), "none"))
	p.line("Lost:         %s", cmp.Or(strings.Join(lost, ", "), "nothing"))
	p.line("Dead letters: %s", letters)
}

func isLoss(counter string) bool {
	return strings.HasPrefix(counter, "lost_") || counter == "abandoned_bytes" || counter == "dropped_datagrams"
}

func countersOf(b live.Block, wanted func(name string) bool) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(b.Counters)) {
		if b.Counters[name] != 0 && wanted(name) {
			all = append(all, fmt.Sprintf("%s=%d", name, b.Counters[name]))
		}
	}
	return strings.Join(all, " ")
}

func (p *page) blocks() {
	sources := newTable("SOURCE", "TYPE", "STATE", ">EVENTS", ">EVENTS/S", ">BYTES/S", ">BEHIND", "TO")
	channels := newTable("CHANNEL", "TYPE", "STATE", ">HOLDS", ">OF", ">FILL", "FULL IN")
	sinks := newTable("SINK", "TYPE", "STATE", ">EVENTS", ">EVENTS/S", ">BYTES/S", "FROM")
	for _, b := range p.Blocks {
		events, eventRate := humanize.Comma(b.Flow.Events), humanize.CommafWithDigits(b.Flow.EventsPerSecond, 1)
		byteRate, wired := bytesize.Format(int64(b.Flow.BytesPerSecond)), strings.Join(b.Channels, ", ")
		switch {
		case b.Kind == "source":
			sources.add(b.Name, b.Type, state(b), events, eventRate, byteRate, bytesize.Format(b.LagBytes), wired)
		case b.Kind == "sink":
			sinks.add(b.Name, b.Type, state(b), events, eventRate, byteRate, wired)
		case b.Kind == "channel" && b.Fill != nil:
			share := fmt.Sprintf("%.0f%%", 100*float64(b.Fill.Bytes)/float64(max(1, b.Fill.MaxBytes)))
			channels.add(b.Name, b.Type, state(b), bytesize.Format(b.Fill.Bytes), bytesize.Format(b.Fill.MaxBytes), share, untilFull(b))
		case b.Kind == "channel":
			channels.add(b.Name, b.Type, state(b), "-", "-", "-", "-")
		}
	}
	for _, t := range []*table{sources, channels, sinks} {
		if len(t.rows) > 1 {
			p.line("")
			t.print(p)
		}
	}
}

// state has in capitals what needs a look.
func state(b live.Block) string {
	if b.State == live.Well || b.State == live.Standby {
		return string(b.State)
	}
	return strings.ToUpper(string(b.State))
}

func untilFull(b live.Block) string {
	switch {
	case b.State == live.Full:
		return "now"
	case b.Fill.SecondsUntilFull == nil:
		return "-"
	}
	return span(*b.Fill.SecondsUntilFull)
}

func (p *page) troubles() {
	for _, b := range p.Blocks {
		troubles := b.Troubles
		if !p.All {
			troubles = troubles[:min(len(troubles), maxTroubles)]
		}
		if len(troubles) > 0 || b.LastError != nil {
			p.line("")
		}
		for _, t := range troubles {
			p.line("%s has been failing for %s, while %s:", b.ID(), span(p.Time.Sub(t.Since).Seconds()), t.Activity)
			p.line("  %s", t.Error)
		}
		if more := len(b.Troubles) - len(troubles); more > 0 {
			p.line("%s has %s more failures, which --all shows", b.ID(), humanize.Comma(int64(more)))
		}
		if t := b.LastError; t != nil && len(troubles) == 0 {
			p.line("%s last failed %s, while %s:", b.ID(), p.ago(t.Last), t.Activity)
			p.line("  %s", t.Error)
		}
	}
}

func (p *page) counters() {
	counters := newTable("BLOCK", "COUNTERS")
	for _, b := range p.Blocks {
		if text := countersOf(b, func(name string) bool { return !slices.Contains(routine, name) }); text != "" {
			counters.add(b.ID(), text)
		}
	}
	if len(counters.rows) > 1 {
		p.line("")
		counters.print(p)
	}
}

// span gives a time in its two largest units.
func span(seconds float64) string {
	const minute, hour, day, year = 60, 60 * 60, 24 * 60 * 60, 365 * 24 * 60 * 60
	switch s := int64(min(max(seconds, 0), year)); {
	case s == year:
		return "over a year"
	case s >= day:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	case s >= hour:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	case s >= minute:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	default:
		return fmt.Sprintf("%ds", s)
	}
}
