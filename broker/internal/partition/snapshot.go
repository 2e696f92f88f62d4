package partition

import (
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
	for _, id := range slices.Sorted(maps.Keys(s.producers)) {
		data = s.producers[id].appendTo(kbin.AppendInt64(data, id))
	}
	return data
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
	if !r.Ok() || len(r.Src) > 0 {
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
	p := &producer{epoch: r.Int16(), seenMs: r.Int64(), expected: r.Int32()}
	for range r.ArrayLen() {
		p.recent = append(p.recent, sentBatch{r.Int32(), Placement{r.Int64(), r.Int64(), r.Int64()}})
	}
	if p.opening = p.expected; len(p.recent) > 0 {
		p.opening = p.recent[0].BaseSequence
	}
	return p
}
