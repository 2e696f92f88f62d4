package partition

import (
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// epochStart is the first offset of a leader epoch. In a list, both fields rise.
type epochStart struct {
	Epoch  int32
	Offset int64
}

// CheckEpoch fences a request that knows another leader epoch than the partition's.
func (s *State) CheckEpoch(epoch int32) error {
	switch {
	case epoch == NoEpoch || epoch == s.leaderEpoch:
		return nil
	case epoch < s.leaderEpoch:
		return refusal.New(kerr.FencedLeaderEpoch, "leader epoch %d is over; it is now %d", epoch, s.leaderEpoch)
	}
	return refusal.New(kerr.UnknownLeaderEpoch, "leader epoch %d has not begun; it is now %d", epoch, s.leaderEpoch)
}

// EpochEnd returns the latest epoch that is not above the one asked for, and where that ends. Both
// are -1 for an epoch that has not begun.
func (s *State) EpochEnd(asked int32) (epoch int32, end int64) {
	next := sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].Epoch > asked })
	switch {
	case asked < 0 || asked > s.leaderEpoch:
		return NoEpoch, -1
	case next == len(s.epochs):
		return s.leaderEpoch, s.end
	case next == 0:
		return asked, s.epochs[0].Offset
	}
	return s.epochs[next-1].Epoch, s.epochs[next].Offset
}

// EpochAt returns the epoch that offset belongs to.
func (s *State) EpochAt(offset int64) int32 {
	if i := s.epochIndexAt(offset); i >= 0 {
		return s.epochs[i].Epoch
	}
	return NoEpoch
}

// Trimmed forgets the epochs that end before start, the log's new first offset.
func (s *State) Trimmed(start int64) {
	s.epochs = slices.Delete(s.epochs, 0, max(s.epochIndexAt(start), 0))
}

func (s *State) epochIndexAt(offset int64) int {
	return sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].Offset > offset }) - 1
}

func (s *State) noteEpoch(epoch int32, offset int64) {
	if last := len(s.epochs) - 1; last >= 0 {
		if s.epochs[last].Epoch >= epoch {
			return
		}
		if s.epochs[last].Offset == offset {
			s.epochs = s.epochs[:last] // it wrote nothing
		}
	}
	s.epochs = append(s.epochs, epochStart{epoch, offset})
}
