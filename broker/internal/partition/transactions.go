package partition

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace/millrace/broker/internal/records"
)

// none stands for an offset, an epoch or a sequence number that is not known.
const none = -1

// transactions is what holds the stable offset back.
type transactions struct {
	open       []opening // oldest first
	ending     []ending  // the markers that may not be committed, oldest first
	lastMarker int64     // the offset of the log's last
	forgotten  int64     // the offset of the last marker of a producer that is forgotten
}

type opening struct{ ProducerID, FirstOffset int64 }

type ending struct {
	MarkerOffset int64
	HeldAt       int64 // the first offset of the oldest transaction that was open before the marker
}

// Abort is a transaction that was aborted after it had written to the log.
type Abort struct {
	ProducerID   int64
	FirstOffset  int64
	MarkerOffset int64
	// Settled is the offset below which no transaction was open after the marker. A search for those
	// that began below it need not look at later markers.
	Settled int64
}

// Stable returns the last stable offset, below which read_committed consumers may read: every
// transaction there has a marker, and that is committed.
func (s *State) Stable() int64 { return max(s.Final(), s.Earliest()) }

// Final is Stable for compaction and retention, whom a deletion of records does not release from
// keeping an open transaction's.
func (s *State) Final() int64 {
	switch {
	case len(s.ending) > 0:
		return min(s.ending[0].HeldAt, s.highWatermark)
	case len(s.open) > 0:
		return min(s.open[0].FirstOffset, s.highWatermark)
	}
	return s.highWatermark
}

// MayHaveMarkers reports whether a marker may lie, or have been lost, between two offsets.
func (s *State) MayHaveMarkers(from, to int64) bool {
	return s.lastMarker >= from || len(s.open) > 0 && s.open[0].FirstOffset < to
}

// begin takes note of a batch in a transaction. One that compaction has emptied begins none, since its
// marker may be gone.
func (s *State) begin(p *producer, b records.Batch) {
	if p.firstOffset == none && b.Count() > 0 {
		p.firstOffset, s.open = b.BaseOffset(), append(s.open, opening{b.ProducerID(), b.BaseOffset()})
	}
}

// finish takes note of a marker, and reports whether it aborts any records.
func (s *State) finish(p *producer, m records.Marker, offset int64) (Abort, bool) {
	first := p.firstOffset
	s.lastMarker, p.lastMarker, p.firstOffset, p.serial = offset, offset, none, 0
	p.coordinatorEpoch = m.CoordinatorEpoch
	if first == none {
		return Abort{}, false
	}
	s.ending = append(s.ending, ending{offset, s.open[0].FirstOffset})
	s.open = slices.DeleteFunc(s.open, func(o opening) bool { return o.ProducerID == m.ProducerID })
	abort := Abort{m.ProducerID, first, offset, offset + 1}
	if len(s.open) > 0 {
		abort.Settled = s.open[0].FirstOffset
	}
	return abort, !m.Commit
}

// settle follows each rise of the high watermark.
func (s *State) settle() {
	for len(s.ending) > 0 && s.ending[0].MarkerOffset < s.highWatermark {
		s.ending = s.ending[1:]
	}
}

// Producer describes a producer to an operator. Each field is -1 where it is not known.
type Producer struct {
	ID               int64
	Epoch            int16
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	FirstOffset      int64 // of its open transaction
}

// Producers returns those that the partition remembers, by id.
func (s *State) Producers() []Producer {
	all := make([]Producer, 0, len(s.producers))
	for id, p := range s.producers {
		out := Producer{id, p.epoch, none, p.seenMs, p.coordinatorEpoch, p.firstOffset}
		if last := len(p.recent) - 1; last >= 0 {
			if out.LastSequence = (p.expected - 1) & math.MaxInt32; p.recent[last].BaseOffset > p.lastMarker {
				out.LastTimestamp = p.recent[last].MaxTimestamp
			}
		}
		all = append(all, out)
	}
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
