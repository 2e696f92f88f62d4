package pipelines

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	sampleInterval = time.Second
	keptSamples    = 10
	// stallTime is how long puts must have stood still to count as waiting for room, rather than for a disk.
	stallTime = 500 * time.Millisecond
)

// meter measures one block. It outlasts the components that reloads open under the block's name.
type meter struct {
	id   string
	taps *taps

	events, bytes atomic.Int64
	// acked counts the events that have left a channel.
	acked atomic.Int64
	puts  puts

	// Guarded by the board's mu. status is the present component's, and the earlier fields are of those before it.
	status          *component.Status
	earlierCounters map[string]int64
	earlierError    *component.Trouble
	// gauge is nil for a block that can't tell its fill.
	gauge   optional.Gauged
	samples []sample // oldest first
}

type sample struct {
	at                              time.Time
	events, bytes, acked, usedBytes int64
}

func newMeter(id string, taps *taps) *meter {
	return &meter{id: id, taps: taps, status: component.NewStatus(nil)}
}

func (m *meter) count(b *event.Batch) { m.add(int64(b.Len()), int64(b.Size())) }

func (m *meter) add(events, bytes int64) {
	m.events.Add(events)
	m.bytes.Add(bytes)
}

// show offers a batch to the taps.
func (m *meter) show(b *event.Batch) {
	if all := m.taps.open.Load(); all != nil {
		for _, t := range *all {
			t.offer(m.id, b)
		}
	}
}

// follow turns to another component of the block.
func (m *meter) follow(status *component.Status, gauge optional.Gauged) {
	if status == m.status {
		return
	}
	_, latest := m.status.History()
	m.earlierCounters, m.earlierError = m.counters(), cmp.Or(latest, m.earlierError)
	m.status, m.gauge, m.samples = status, gauge, nil
	m.takeSample(time.Now())
}

func (m *meter) counters() map[string]int64 {
	all := m.status.Counters()
	for name, n := range m.earlierCounters {
		all[name] += n
	}
	return all
}

func (m *meter) read(now time.Time) (s sample, limitBytes int64) {
	s = sample{at: now, events: m.events.Load(), bytes: m.bytes.Load(), acked: m.acked.Load()}
	if m.gauge != nil {
		s.usedBytes, limitBytes = m.gauge.Fill()
	}
	return s, limitBytes
}

func (m *meter) takeSample(now time.Time) {
	s, _ := m.read(now)
	m.samples = append(m.samples[max(0, len(m.samples)+1-keptSamples):], s)
}

// measure compares the present with the oldest sample.
func (m *meter) measure(at time.Time) (live.Flow, *live.Fill) {
	now, limitBytes := m.read(at)
	then := now
	if len(m.samples) > 0 {
		then = m.samples[0]
	}
	seconds := max(at.Sub(then.at), sampleInterval).Seconds()
	given := now.events - then.events
	flow := live.Flow{
		Events: now.events, Bytes: now.bytes,
		EventsPerSecond: float64(given) / seconds, BytesPerSecond: float64(now.bytes-then.bytes) / seconds,
	}
	if m.gauge == nil {
		return flow, nil
	}
	fill := &live.Fill{Bytes: now.usedBytes, MaxBytes: limitBytes}
	// What is in flight varies also when the sinks keep up.
	const leastShortfall = 20 // one event in so many
	fallsBehind := (given-(now.acked-then.acked))*leastShortfall > given
	if grown := now.usedBytes - then.usedBytes; grown > 0 && fallsBehind {
		fill.SecondsUntilFull = new(float64(max(0, limitBytes-now.usedBytes)) / float64(grown) * seconds)
	}
	return flow, fill
}

// puts watches the batches that are on their way out of a source, or into a channel or the dead-letter store.
type puts struct {
	mu       sync.Mutex
	underWay int
	movedAt  time.Time
}

func (p *puts) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.underWay++; p.underWay == 1 {
		p.movedAt = time.Now()
	}
}

func (p *puts) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.underWay--; p.underWay > 0 {
		p.movedAt = time.Now()
	}
}

func (p *puts) state() (underWay, stalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.underWay > 0, p.underWay > 0 && time.Since(p.movedAt) >= stallTime
}

// isFull does not ask for the last byte, since a batch waits as soon as it does not fit.
func (m *meter) isFull() bool {
	if m.gauge == nil {
		return false
	}
	const slack = 20 // one part in so many
	used, limit := m.gauge.Fill()
	_, stalled := m.puts.state()
	return used > 0 && (stalled || used >= limit-limit/slack)
}
