package partition

import (
	"slices"
	"sort"

	"github.com/millrace/millrace/broker/internal/records"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// epochStart is the first offset of a leader epoch that wrote something. In a list, both fields rise.
type epochStart struct {
	Epoch  int32
	Offset int64
}

// EpochEnd returns the log's latest epoch that is not above the one asked for, and where that ends.
// If it has none, it returns the one asked for, and where its own begin.
func (s *State) EpochEnd(asked int32) (epoch int32, end int64) {
	next := sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].Epoch > asked })
	if epoch, end = asked, s.end; next > 0 {
		epoch = s.epochs[next-1].Epoch
	}
	if next < len(s.epochs) {
		end = s.epochs[next].Offset
	}
	return epoch, end
}

// EpochAt returns the epoch that offset belongs to.
func (s *State) EpochAt(offset int64) int32 {
	if i := s.epochIndexAt(offset); i >= 0 {
		return s.epochs[i].Epoch
	}
	return NoEpoch
}

// Filler returns a batch for lost offsets. It may end before to, since a batch lies within one epoch.
func (s *State) Filler(from, to int64) records.Batch {
	epoch, end := s.EpochEnd(s.EpochAt(from))
	return records.Filler(from, min(to, end), epoch)
}

// Trimmed takes note of the log's new first offset. The epoch of the record before it is kept, since
// that tells whether another log that reaches start has taken the same course.
func (s *State) Trimmed(start int64) {
	s.start, s.highWatermark = start, max(s.highWatermark, start)
	s.settle()
	s.epochs = slices.Delete(s.epochs, 0, max(s.epochIndexAt(start-1), 0))
}

func (s *State) epochIndexAt(offset int64) int {
	return sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].Offset > offset }) - 1
}

func (s *State) noteEpoch(epoch int32, offset int64) {
	if last := len(s.epochs) - 1; epoch != NoEpoch && (last < 0 || s.epochs[last].Epoch < epoch) {
		s.epochs = append(s.epochs, epochStart{epoch, offset})
	}
}
