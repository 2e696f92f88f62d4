package partition

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Snapshot returns the part of the state that is a function of the log. Its version is that of
// the checkpoint that holds it.
func (s *State) Snapshot() []byte {
	data := kbin.AppendInt64(nil, s.end)
	data = kbin.AppendArrayLen(data, len(s.epochs))
	for _, e := range s.epochs {
		data = kbin.AppendInt64(kbin.AppendInt32(data, e.Epoch), e.Offset)
	}
	data = kbin.AppendArrayLen(data, len(s.producers))
	ids := slices.Sorted(maps.Keys(s.producers))
	for _, id := range ids {
		data = s.producers[id].appendTo(kbin.AppendInt64(data, id))
	}
	if s.lastMarker == none && len(s.open) == 0 {
		return data
	}
	data = kbin.AppendInt64(data, s.lastMarker)
	for _, id := range ids {
		p := s.producers[id]
		data = kbin.AppendInt32(kbin.AppendInt64(kbin.AppendInt64(data, p.firstOffset), p.lastMarker), p.coordinatorEpoch)
	}
	data = kbin.AppendArrayLen(data, len(s.ending))
	for _, e := range s.ending {
		data = kbin.AppendInt64(kbin.AppendInt64(data, e.MarkerOffset), e.HeldAt)
	}
	return data
}

// restoreTransactions reads the part that is absent until the log has had one.
func (s *State) restoreTransactions(r *kbin.Reader) {
	if s.transactions = New().transactions; len(r.Src) == 0 {
		return
	}
	s.lastMarker = r.Int64()
	for _, id := range slices.Sorted(maps.Keys(s.producers)) {
		p := s.producers[id]
		if p.firstOffset, p.lastMarker, p.coordinatorEpoch = r.Int64(), r.Int64(), r.Int32(); p.firstOffset != none {
			s.open = append(s.open, opening{id, p.firstOffset})
		}
	}
	slices.SortFunc(s.open, func(a, b opening) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	for range r.ArrayLen() {
		s.ending = append(s.ending, ending{r.Int64(), r.Int64()})
	}
}

// Restore replaces that part of the state with a snapshot.
func (s *State) Restore(snapshot []byte) error {
	r := &kbin.Reader{Src: snapshot}
	s.end, s.epochs = r.Int64(), nil
	for range r.ArrayLen() {
		if e := (epochStart{r.Int32(), r.Int64()}); e.Offset < s.end {
			s.epochs = append(s.epochs, e)
		}
	}
	clear(s.producers)
	for range r.ArrayLen() {
		id := r.Int64()
		s.producers[id] = readProducer(r)
	}
	if s.restoreTransactions(r); !r.Ok() || len(r.Src) > 0 {
		return errors.New("the snapshot of producers and epochs is malformed")
	}
	return nil
}

func (p *producer) appendTo(data []byte) []byte {
	data = kbin.AppendInt16(data, p.epoch)
	data = kbin.AppendInt64(data, p.seenMs)
	data = kbin.AppendInt32(data, p.expected)
	data = kbin.AppendArrayLen(data, len(p.recent))
	for _, sent := range p.recent {
		data = kbin.AppendInt32(data, sent.BaseSequence)
		data = kbin.AppendInt64(data, sent.BaseOffset)
		data = kbin.AppendInt64(data, sent.EndOffset)
		data = kbin.AppendInt64(data, sent.MaxTimestamp)
	}
	return data
}

func readProducer(r *kbin.Reader) *producer {
	p := newProducer(r.Int16(), none)
	p.seenMs, p.expected = r.Int64(), r.Int32()
	for range r.ArrayLen() {
		p.recent = append(p.recent, sentBatch{r.Int32(), Placement{r.Int64(), r.Int64(), r.Int64()}})
	}
	if p.opening = p.expected; len(p.recent) > 0 {
		p.opening = p.recent[0].BaseSequence
	}
	return p
}
