// Package sourcetest stands in for the pipeline in the tests of sources.
package sourcetest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Event is a copy of one event of a batch.
type Event struct {
	Body, Stream string
	Range        event.Range
	Headers      map[string]string
}

// Events copies the events of b.
func Events(b *event.Batch) []Event {
	events := make([]Event, b.Len())
	for i := range events {
		events[i] = Event{Body: string(b.Body(i)), Stream: b.Stream(), Range: b.Range(i), Headers: map[string]string{}}
		for _, h := range b.AppendHeaders(nil, i) {
			events[i].Headers[h.Name] = h.Value
		}
	}
	return events
}

// Bodies returns the body of each event.
func Bodies(events []Event) []string {
	var bodies []string
	for _, e := range events {
		bodies = append(bodies, e.Body)
	}
	return bodies
}

// Pipeline takes a source's batches, dead letters and log. It is safe for concurrent use.
type Pipeline struct {
	mu      sync.Mutex
	events  []Event
	letters []*event.Batch
	log     strings.Builder
	ledger  *Ledger
	// While holding, commits wait in held.
	holding bool
	held    []func()
}

// Env returns an environment that reports to the pipeline.
func (p *Pipeline) Env() component.Env {
	log := slog.New(slog.NewTextHandler(p, nil))
	return component.Env{Name: "test", Log: log, Status: component.NewStatus(log), DeadLetters: p}
}

// Emit records the batch, and commits it unless commits are held.
func (p *Pipeline) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	if err := ctx.Err(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events = append(p.events, Events(b)...); p.ledger != nil {
		p.ledger.Take(Events(b)...)
	}
	if p.holding {
		p.held = append(p.held, commit)
	} else {
		commit()
	}
	return nil
}

// Hold makes commits wait.
func (p *Pipeline) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holding = true
}

// Commit makes the oldest n commits that wait.
func (p *Pipeline) Commit(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, commit := range p.held[:n] {
		commit()
	}
	p.held = p.held[n:]
}

// Release makes the commits that wait, and ends Hold.
func (p *Pipeline) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, commit := range p.held {
		commit()
	}
	p.holding, p.held = false, nil
}

// Events returns all that were emitted, committed or not.
func (p *Pipeline) Events() []Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

// Put keeps dead letters.
func (p *Pipeline) Put(ctx context.Context, b *event.Batch, _ string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b.Retain()
	p.letters = append(p.letters, b)
	return nil
}

// PutKeyed is Put.
func (p *Pipeline) PutKeyed(ctx context.Context, _ string, b *event.Batch, reason string) error {
	return p.Put(ctx, b, reason)
}

// Letters returns the batches of dead letters.
func (p *Pipeline) Letters() []*event.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.letters)
}

// Write adds to the log.
func (p *Pipeline) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

// Log returns what was logged.
func (p *Pipeline) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Checker records what settings report, a line for each call.
type Checker struct{ strings.Builder }

// Errorf records an error.
func (c *Checker) Errorf(attribute, format string, args ...any) {
	fmt.Fprintf(c, "error %s: %s\n", attribute, fmt.Sprintf(format, args...))
}

// Warnf records a warning.
func (c *Checker) Warnf(attribute, format string, args ...any) {
	fmt.Fprintf(c, "warning %s: %s\n", attribute, fmt.Sprintf(format, args...))
}

// Unknown records an unknown value, with all known ones.
func (c *Checker) Unknown(attribute, kind, value string, known []string) {
	fmt.Fprintf(c, "unknown %s: %s %s, not in %v\n", attribute, kind, value, known)
}

// Claim records a claim.
func (c *Checker) Claim(attribute, resource string) {
	fmt.Fprintf(c, "claim %s: %s\n", attribute, resource)
}

// HasBroker reports false.
func (*Checker) HasBroker() bool { return false }
