package partition

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// A refusal is remembered for at least refusalMs, which outlasts the requests that were in flight
// behind it, unless maxRefusals others come first.
const (
	refusalMs   = 30_000
	maxRefusals = 10_000
)

// Name is a partition as a client names it. It need not exist.
type Name struct {
	Topic string
	Index int32
}

// Refusals remembers the batches that a broker turned away for now, and that will be sent again.
// A producer that a partition does not know may start at any sequence number. So the batch behind a
// refused one could otherwise overtake it, if the broker has meanwhile become able to take it.
// The zero value is ready to use.
type Refusals struct {
	recent, older map[refused]int32 // the lowest sequence number
	turnedMs      int64
}

type refused struct {
	Name
	producerID    int64
	producerEpoch int16
}

// Note remembers that b was turned away.
func (r *Refusals) Note(name Name, b records.Batch, nowMs int64) {
	if b.ProducerID() < 0 || b.BaseSequence() == records.NoSequence {
		return
	}
	sequence, ok := r.lowest(name, b, nowMs)
	if !ok || precedes(b.BaseSequence(), sequence) {
		sequence = b.BaseSequence()
	}
	r.recent[refused{name, b.ProducerID(), b.ProducerEpoch()}] = sequence
}

// Check refuses a batch that would overtake another in the log that has this state.
func (r *Refusals) Check(name Name, log *State, b records.Batch, nowMs int64) error {
	if p := log.producers[b.ProducerID()]; b.ProducerID() < 0 || b.BaseSequence() == records.NoSequence || p != nil && p.expected != none {
		return nil
	}
	if sequence, ok := r.lowest(name, b, nowMs); ok && precedes(sequence, b.BaseSequence()) {
		return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence number %d, and %d must come first", b.ProducerID(), b.BaseSequence(), sequence)
	}
	return nil
}

// precedes compares sequence numbers, which wrap to 0.
func precedes(a, b int32) bool { return a != b && (b-a)&math.MaxInt32 <= math.MaxInt32/2 }

func (r *Refusals) lowest(name Name, b records.Batch, nowMs int64) (sequence int32, ok bool) {
	if age := nowMs - r.turnedMs; r.recent == nil || age >= refusalMs || len(r.recent) >= maxRefusals {
		if r.older = r.recent; age >= 2*refusalMs {
			r.older = nil
		}
		r.recent, r.turnedMs = map[refused]int32{}, nowMs
	}
	key := refused{name, b.ProducerID(), b.ProducerEpoch()}
	if sequence, ok = r.recent[key]; !ok {
		sequence, ok = r.older[key]
	}
	return sequence, ok
}
