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
	// the tenth that has been silent longest.
	MaxProducers = 10_000
)

// producer is what a partition knows of one idempotent producer in its latest epoch.
type producer struct {
	epoch    int16
	seenMs   int64
	opening  int32       // the first sequence number that was heard of
	expected int32       // the next
	recent   []sentBatch // oldest first
}

type sentBatch struct {
	BaseSequence int32
	Placement
}

// AwaitResends keeps the place of the producers that lost all their batches when the log was cut back
// from the state lost, so that a later batch cannot overtake those that are sent again.
func (s *State) AwaitResends(lost *State) {
	for id, p := range lost.producers {
		if s.producers[id] == nil && len(s.producers) < MaxProducers {
			s.producers[id] = &producer{epoch: p.epoch, seenMs: p.seenMs, opening: p.opening, expected: p.opening}
		}
	}
}

// ExpireProducers forgets the producers that have been silent since beforeMs.
func (s *State) ExpireProducers(beforeMs int64) {
	maps.DeleteFunc(s.producers, func(_ int64, p *producer) bool { return p.seenMs <= beforeMs })
}

// Remembers reports whether a stored batch is one of a live producer's last.
func (s *State) Remembers(b records.Batch) bool {
	p := s.producers[b.ProducerID()]
	return p != nil && slices.ContainsFunc(p.recent, func(sent sentBatch) bool { return sent.BaseOffset == b.BaseOffset() })
}

func (s *State) producerOf(b records.Batch, nowMs int64) *producer {
	p := s.producers[b.ProducerID()]
	if p == nil {
		if len(s.producers) >= MaxProducers {
			s.evictProducers()
		}
		p = &producer{epoch: b.ProducerEpoch(), seenMs: nowMs, opening: b.BaseSequence(), expected: b.BaseSequence()}
		s.producers[b.ProducerID()] = p
	}
	return p
}

func (s *State) evictProducers() {
	ids := slices.SortedFunc(maps.Keys(s.producers), func(a, b int64) int {
		return cmp.Or(cmp.Compare(s.producers[a].seenMs, s.producers[b].seenMs), cmp.Compare(a, b))
	})
	for _, id := range ids[:MaxProducers/10] {
		delete(s.producers, id)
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

func (p *producer) checkNext(b records.Batch) error {
	expected := p.expected
	switch {
	case b.ProducerEpoch() < p.epoch:
		return refusal.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d after epoch %d", b.ProducerID(), b.ProducerEpoch(), p.epoch)
	case b.ProducerEpoch() > p.epoch:
		expected = 0
	}
	if b.BaseSequence() != expected {
		return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence number %d where %d is next", b.ProducerID(), b.BaseSequence(), expected)
	}
	return nil
}

func (p *producer) remember(b records.Batch, nowMs int64) {
	if b.ProducerEpoch() != p.epoch {
		p.epoch, p.opening, p.recent = b.ProducerEpoch(), b.BaseSequence(), p.recent[:0]
	}
	if len(p.recent) == rememberedBatches {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	p.recent = append(p.recent, sentBatch{b.BaseSequence(), placementOf(b)})
	p.expected = (b.BaseSequence() + b.LastOffsetDelta() + 1) & math.MaxInt32 // it wraps to 0
	p.seenMs = nowMs
}
