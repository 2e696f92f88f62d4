// Package partition decides what a partition does: which offsets a batch gets, which batches are
// repeats, what consumers may see, and what retention removes.
//
// It touches no disk, network or clock, and takes no lock. Its callers must, in this order:
//
//  1. restore the latest snapshot, and pass each batch after it to Appended;
//  2. call Lead, and Synced with the end of the log;
//  3. for each produced batch call Admit, store the batch unless it is a repeat, then call Appended;
//  4. call Synced after each fsync, and answer acks=all once HighWatermark covers the batch.
package partition

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// State is one partition's state. All but the leader epoch and the high watermark is a function
// of the log.
type State struct {
	leaderEpoch   int32
	end           int64 // the offset of the next batch
	highWatermark int64
	epochs        []epochStart
	producers     map[int64]*producer
}

// New returns the state of an empty partition.
func New() *State {
	return &State{leaderEpoch: NoEpoch, producers: map[int64]*producer{}}
}

// Placement is where a batch is in the log.
type Placement struct {
	BaseOffset   int64
	EndOffset    int64
	MaxTimestamp int64
}

// LeaderEpoch returns the epoch that new batches get.
func (s *State) LeaderEpoch() int32 { return s.leaderEpoch }

// HighWatermark returns the offset below which consumers may read.
func (s *State) HighWatermark() int64 { return s.highWatermark }

// Lead begins a leader epoch at the end of the log. An older epoch is ignored.
func (s *State) Lead(epoch int32) {
	s.leaderEpoch = max(s.leaderEpoch, epoch)
	s.noteEpoch(epoch, s.end)
}

// Admit stamps a batch for the end of the log and returns its place. For a repeat, which must not
// be stored, it returns the place of the original.
func (s *State) Admit(b records.Batch) (place Placement, repeat bool, err error) {
	if p := s.producers[b.ProducerID()]; p != nil {
		if original, ok := p.find(b); ok {
			return original, true, nil
		}
		if err := p.checkNext(b); err != nil {
			return place, false, err
		}
	}
	b.Stamp(s.end, s.leaderEpoch)
	return placementOf(b), false, nil
}

// Appended takes note of a batch that is in the log.
func (s *State) Appended(b records.Batch, nowMs int64) {
	s.end = b.EndOffset()
	s.noteEpoch(b.LeaderEpoch(), b.BaseOffset())
	if b.ProducerID() >= 0 {
		s.producerOf(b, nowMs).remember(b, nowMs)
	}
}

// Synced takes note that the log is durable below end. That lies beyond the last batch when damage
// has taken the log's tail, whose offsets are then passed over.
func (s *State) Synced(end int64) {
	s.end = max(s.end, end)
	s.highWatermark = max(s.highWatermark, end)
}

// CheckFetch refuses an offset outside the log, which begins at start. An offset that is written
// but not yet visible is in range.
func (s *State) CheckFetch(offset, start int64) error {
	if offset < start || offset > s.end {
		return refusal.New(kerr.OffsetOutOfRange, "offset %d is outside the log, which runs from %d to %d", offset, start, s.end)
	}
	return nil
}

func placementOf(b records.Batch) Placement {
	return Placement{b.BaseOffset(), b.EndOffset(), b.MaxTimestamp()}
}
