package partition

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	// rememberedBatches is the number of requests that an idempotent producer may have in flight.
	rememberedBatches = 5

	// MaxProducers is the limit on the producers that a partition remembers. At the limit it forgets
	// the tenth that has been silent longest, but none with an open transaction.
	MaxProducers = 10_000
)

// producer is what a partition knows of one idempotent producer in its latest epoch.
type producer struct {
	epoch    int16
	seenMs   int64
	opening  int32       // the first sequence number that was heard of
	expected int32       // the next, or none if only the broker has written in its name
	recent   []sentBatch // oldest first

	firstOffset      int64 // of its open transaction
	lastMarker       int64 // the offset
	coordinatorEpoch int32 // of that marker
	serial           int64 // the coordinator's number for it, if this replica was told
}

func newProducer(epoch int16, sequence int32) *producer {
	return &producer{epoch: epoch, opening: sequence, expected: sequence, firstOffset: none, lastMarker: none, coordinatorEpoch: none}
}

type sentBatch struct {
	BaseSequence int32
	Placement
}

// AwaitResends follows the opening of a log that had the state lost, and may have been cut back. It keeps
// the place of the producers that lost all their batches, so that a later batch cannot overtake those that
// are sent again, and the serials by which a marker that is sent again is known.
func (s *State) AwaitResends(lost *State) {
	for id, p := range lost.producers {
		switch kept := s.producers[id]; {
		case kept == nil && len(s.producers) < MaxProducers:
			s.producers[id] = newProducer(p.epoch, p.opening)
			s.producers[id].seenMs = p.seenMs
		case kept != nil && kept.lastMarker == p.lastMarker:
			kept.serial = p.serial
		}
	}
}

// ExpireProducers forgets the producers that have been silent since beforeMs, unless they have a
// transaction open.
func (s *State) ExpireProducers(beforeMs int64) {
	for id, p := range s.producers {
		if p.seenMs <= beforeMs && p.firstOffset == none {
			s.forget(id)
		}
	}
}

func (s *State) forget(id int64) {
	s.forgotten = max(s.forgotten, s.producers[id].lastMarker)
	delete(s.producers, id)
}

// Remembers reports whether a stored batch is one of a live producer's last.
func (s *State) Remembers(b records.Batch) bool {
	p := s.producers[b.ProducerID()]
	return p != nil && slices.ContainsFunc(p.recent, func(sent sentBatch) bool { return sent.BaseOffset == b.BaseOffset() })
}

func (s *State) producerOf(b records.Batch) *producer {
	p := s.producers[b.ProducerID()]
	if p == nil {
		if len(s.producers) >= MaxProducers {
			s.evictProducers()
		}
		p = newProducer(b.ProducerEpoch(), b.BaseSequence())
		s.producers[b.ProducerID()] = p
	}
	return p
}

func (s *State) evictProducers() {
	ids := slices.SortedFunc(maps.Keys(s.producers), func(a, b int64) int {
		return cmp.Or(cmp.Compare(s.producers[a].seenMs, s.producers[b].seenMs), cmp.Compare(a, b))
	})
	ids = slices.DeleteFunc(ids, func(id int64) bool { return s.producers[id].firstOffset != none })
	for _, id := range ids[:min(len(ids), MaxProducers/10)] {
		s.forget(id)
	}
}

// find returns the place of the batch that b repeats.
func (p *producer) find(b records.Batch) (Placement, bool) {
	if b.ProducerEpoch() == p.epoch {
		for _, sent := range p.recent {
			if sent.BaseSequence == b.BaseSequence() && sent.EndOffset-sent.BaseOffset == int64(b.LastOffsetDelta())+1 {
				return sent.Placement, true
			}
		}
	}
	return Placement{}, false
}

func (p *producer) checkEpoch(id int64, epoch int16) error {
	if epoch < p.epoch {
		return refusal.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d after epoch %d", id, epoch, p.epoch)
	}
	return nil
}

func (p *producer) admit(b records.Batch) error {
	if m, ok := b.Marker(); ok {
		return p.admitMarker(m)
	}
	if err := p.checkEpoch(b.ProducerID(), b.ProducerEpoch()); err != nil {
		return err
	}
	if p.firstOffset != none && !b.IsTransactional() {
		return refusal.New(kerr.InvalidTxnState, "producer %d sent a batch outside the transaction that it has open", b.ProducerID())
	}
	expected := p.expected
	if b.ProducerEpoch() > p.epoch {
		expected = 0
	}
	if b.BaseSequence() != expected && b.BaseSequence() != records.NoSequence && expected != none {
		return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence number %d where %d is next", b.ProducerID(), b.BaseSequence(), expected)
	}
	return nil
}

func (p *producer) remember(b records.Batch, nowMs int64) {
	if b.ProducerEpoch() != p.epoch {
		p.epoch, p.opening, p.expected, p.recent = b.ProducerEpoch(), 0, 0, p.recent[:0]
	}
	if p.seenMs = nowMs; b.BaseSequence() == records.NoSequence {
		return
	}
	if len(p.recent) == 0 {
		p.opening = b.BaseSequence()
	}
	if len(p.recent) == rememberedBatches {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	p.recent = append(p.recent, sentBatch{b.BaseSequence(), placementOf(b)})
	p.expected = (b.BaseSequence() + b.LastOffsetDelta() + 1) & math.MaxInt32 // it wraps to 0
}
