package cleaner

import (
	"math"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// maxTombstoneMs is a century. Clients count a batch's timestamps from its horizon, some in nanoseconds.
const maxTombstoneMs = 100 * 365 * 24 * 3_600_000

// sieve decides what stays of each batch.
type sieve struct {
	Plan
	state    *partition.State
	keys     *keys
	mapped   int64 // keys has the records from Plan.dirty up to here; later ones all stay
	rewriter records.Rewriter

	outcomes  outcomes
	inhabited map[int64]bool // the producers of whose present transaction a record has stayed

	horizonMs int64 // the earliest of the tombstones and spent markers that have stayed, or 0
	purged    int64 // the offset after the last of those that has gone
}

// learn takes in the keys of the next batch, and reports whether there was room for all.
func (s *sieve) learn(b records.Batch) (room bool, err error) {
	room, s.mapped = true, b.EndOffset()
	if aborted, err := s.outcomes.aborted(b); aborted || b.IsControl() || err != nil {
		return room, err
	}
	err = s.rewriter.Each(b, func(r records.Record) bool {
		if room = r.Offset < s.dirty || s.keys.note(r); !room {
			s.mapped = r.Offset
		}
		return room
	})
	return room, err
}

// sift returns what stays of b, and whether that differs from it. It is valid until the next call.
func (s *sieve) sift(b records.Batch) (_ records.Batch, changed bool, err error) {
	if b.IsControl() && s.inhabited[b.ProducerID()] { // a marker stays as long as any of its records
		delete(s.inhabited, b.ProducerID())
		return b, false, nil
	}
	aborted, err := s.outcomes.aborted(b)
	if err != nil {
		return nil, false, err
	}
	horizonMs := int64(records.NoHorizon)
	if b.EndOffset() <= s.mapped {
		horizonMs = s.NowMs + min(s.Topic.Cleanup.TombstoneMs, maxTombstoneMs)
	}
	// A horizon may have come from another replica. It counts only once this one has dropped the old values.
	expired := s.AllInSync && b.EndOffset() <= s.dirty && b.DeleteHorizon() != records.NoHorizon && b.DeleteHorizon() <= s.NowMs
	tombstones, marker := false, b.IsControl()
	b, changed, err = s.rewriter.Filter(b, func(r records.Record) bool {
		r.Tombstone = r.Tombstone || marker // one without records goes as they do
		if aborted || r.Offset < s.mapped && (r.Key == nil || !marker && s.keys.replaced(r)) {
			return false
		}
		if r.Tombstone && expired {
			s.purged = max(s.purged, r.Offset+1)
			return false
		}
		tombstones = tombstones || r.Tombstone
		return true
	}, horizonMs)
	if err != nil {
		return nil, false, err
	}
	if h := b.DeleteHorizon(); tombstones && h != records.NoHorizon && (s.horizonMs == 0 || h < s.horizonMs) {
		s.horizonMs = h
	}
	if b.IsTransactional() && !marker && b.Count() > 0 {
		s.inhabited[b.ProducerID()] = true
	}
	// A replica that copies this log learns of a producer only from its batches.
	if b.Count() == 0 && !b.IsFiller() && !s.state.Remembers(b) {
		return records.Filler(b.BaseOffset(), b.EndOffset(), b.LeaderEpoch()), true, nil
	}
	return b, changed, nil
}

// joiner passes batches on, and makes one filler of those that follow each other in one leader epoch.
type joiner struct {
	write    func(records.Batch) error
	from, to int64 // the filler that is held back
	epoch    int32
}

func (j *joiner) add(b records.Batch) error {
	if b.IsFiller() && j.to > j.from && b.LeaderEpoch() == j.epoch && b.EndOffset()-j.from <= math.MaxInt32 {
		j.to = b.EndOffset()
		return nil
	}
	if err := j.flush(); err != nil {
		return err
	}
	if !b.IsFiller() {
		return j.write(b)
	}
	j.from, j.to, j.epoch = b.BaseOffset(), b.EndOffset(), b.LeaderEpoch()
	return nil
}

func (j *joiner) flush() error {
	from := j.from
	if j.from = j.to; from == j.to {
		return nil
	}
	return j.write(records.Filler(from, j.to, j.epoch))
}
