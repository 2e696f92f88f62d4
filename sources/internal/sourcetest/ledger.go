package sourcetest

import (
	"slices"

	"github.com/millrace/millrace/pipelines/component"
)

// Ledger stands in for a channel that drops repeats, and outlives a source's runs. It is stricter than a real one:
// it knows an event again only by the very same range.
type Ledger struct {
	// Events are those that it has kept.
	Events []Event
	known  []Event
}

// Take keeps the events that are no repeats.
func (l *Ledger) Take(events ...Event) {
	for _, e := range events {
		if !slices.ContainsFunc(l.known, func(old Event) bool { return old.Stream == e.Stream && old.Range == e.Range }) {
			l.Events, l.known = append(l.Events, e), append(l.known, e)
		}
	}
}

// Forget is component.Ledger's.
func (l *Ledger) Forget(resumption component.Resumption) {
	l.known = slices.DeleteFunc(l.known, func(e Event) bool {
		from, known := resumption(e.Stream)
		return !known || e.Range.End <= from
	})
}

// Known returns how many events it would drop.
func (l *Ledger) Known() int { return len(l.known) }

// Overlap returns two events that it knows, and whose ranges overlap, or nil.
func (l *Ledger) Overlap() []Event {
	for i, a := range l.known {
		for _, b := range l.known[:i] {
			if a.Stream == b.Stream && a.Range.Begin < b.Range.End && b.Range.Begin < a.Range.End {
				return []Event{b, a}
			}
		}
	}
	return nil
}

// ExactlyOnce makes env that of a source whose channel has this ledger, which then gets all that p does.
func (p *Pipeline) ExactlyOnce(env *component.Env, l *Ledger) {
	p.ledger, env.ExactlyOnce = l, true
	env.Saved = func(resumption component.Resumption) {
		p.mu.Lock()
		defer p.mu.Unlock()
		l.Forget(resumption)
	}
}
