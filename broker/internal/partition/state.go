// Package partition is what follows from a replica's log: which offsets a batch gets, which batches
// are repeats, where each leader epoch ends, which transactions are open, and what retention removes.
//
// It touches no disk, network or clock, and takes no lock. Its callers must, in this order:
//
//  1. restore the latest snapshot, and pass each batch after it to Appended;
//  2. call Trimmed with the start of the log, and Synced with its end;
//  3. for each produced batch call CheckPermit and Admit, store it unless it is a repeat, then call Appended;
//  4. call Synced after each fsync.
package partition

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// State is one replica's log in outline. When the log is cut back, a new State is built from it.
type State struct {
	start, highWatermark, synced, end int64 // in rising order
	deleted                           int64 // clients see nothing below it; at most highWatermark
	purged                            int64

	epochs    []epochStart
	producers map[int64]*producer
	transactions
}

// New returns the state of an empty partition.
func New() *State {
	return &State{producers: map[int64]*producer{}, transactions: transactions{lastMarker: none, forgotten: none}}
}

// NewAt returns the state of an empty log that goes on from a record of lastEpoch, just before start.
func NewAt(start int64, lastEpoch int32) *State {
	s := New()
	s.noteEpoch(lastEpoch, start-1)
	s.Synced(start)
	s.Trimmed(start)
	return s
}

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() *State {
	c := *s
	c.epochs, c.producers = slices.Clone(s.epochs), make(map[int64]*producer, len(s.producers))
	c.open, c.ending = slices.Clone(s.open), slices.Clone(s.ending)
	for id, p := range s.producers {
		c.producers[id] = new(*p)
		c.producers[id].recent = slices.Clone(p.recent)
	}
	return &c
}

// Placement is where a batch is in the log.
type Placement struct {
	BaseOffset   int64
	EndOffset    int64
	MaxTimestamp int64
}

// Start returns the log's first offset.
func (s *State) Start() int64 { return s.start }

// Deleted returns the offset below which a client has deleted the records. It may lie inside a batch.
// Replicas go on copying from Start, until retention has removed the segments.
func (s *State) Deleted() int64 { return s.deleted }

// DeleteBefore raises Deleted to an offset that is durable, and committed.
func (s *State) DeleteBefore(offset int64) {
	s.deleted = max(s.deleted, offset)
	s.Commit(offset)
}

// Purged returns the offset below which the log may lack tombstones and markers. Another log that ends
// below it cannot be continued from this one: it would keep deleted values, and transactions open.
func (s *State) Purged() int64 { return s.purged }

// PurgeBefore raises Purged.
func (s *State) PurgeBefore(offset int64) { s.purged = max(s.purged, offset) }

// Earliest returns the first offset that consumers may read.
func (s *State) Earliest() int64 { return max(s.start, s.deleted) }

// HighWatermark returns the offset below which records are committed, and consumers may read.
func (s *State) HighWatermark() int64 { return s.highWatermark }

// SyncedEnd returns the offset below which the log is durable.
func (s *State) SyncedEnd() int64 { return s.synced }

// End returns the offset of the next batch.
func (s *State) End() int64 { return s.end }

// Admit stamps a batch for the end of the log and returns its place. For a repeat, which must not
// be stored, it returns the place of the original.
func (s *State) Admit(b records.Batch, leaderEpoch int32) (place Placement, repeat bool, err error) {
	if p := s.producers[b.ProducerID()]; p != nil {
		if original, ok := p.find(b); ok {
			return original, true, nil
		}
		if err := p.admit(b); err != nil {
			return place, false, err
		}
	}
	b.Stamp(s.end, leaderEpoch)
	return placementOf(b), false, nil
}

// Appended takes note of a batch that is in the log. If that is a marker which aborts records, the
// caller must keep the Abort.
func (s *State) Appended(b records.Batch, nowMs int64) (_ Abort, aborts bool) {
	s.end = b.EndOffset()
	s.noteEpoch(b.LeaderEpoch(), b.BaseOffset())
	if b.ProducerID() < 0 {
		return Abort{}, false
	}
	p := s.producerOf(b)
	p.remember(b, nowMs)
	if m, ok := b.Marker(); ok {
		return s.finish(p, m, b.BaseOffset())
	}
	if b.IsTransactional() {
		s.begin(p, b)
	}
	return Abort{}, false
}

// Synced takes note that the log is durable below end. That lies beyond the last batch when damage
// has taken the log's tail, whose offsets are then passed over.
func (s *State) Synced(end int64) {
	s.end, s.synced = max(s.end, end), max(s.synced, end)
}

// Commit raises the high watermark towards offset, as far as the log is durable.
func (s *State) Commit(offset int64) {
	s.highWatermark = max(s.highWatermark, min(offset, s.synced))
	s.settle()
}

// CheckFetch refuses an offset outside the log. One that is written but not yet visible is in range.
func (s *State) CheckFetch(offset int64) error { return s.checkFrom(s.start, offset) }

// CheckConsume is CheckFetch for a consumer.
func (s *State) CheckConsume(offset int64) error { return s.checkFrom(s.Earliest(), offset) }

func (s *State) checkFrom(first, offset int64) error {
	if offset < first || offset > s.end {
		return refusal.New(kerr.OffsetOutOfRange, "offset %d is outside the log, which runs from %d to %d", offset, first, s.end)
	}
	return nil
}

func placementOf(b records.Batch) Placement {
	return Placement{b.BaseOffset(), b.EndOffset(), b.MaxTimestamp()}
}
