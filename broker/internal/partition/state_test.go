package partition

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/settings"
)

func single(producerID int64, sequence int32) records.Batch {
	return batchtest.New(0, "a").From(producerID, 0, sequence).Bytes()
}

// A producer keeps up to five batches in flight, and any of them may arrive at any time, be turned
// away, or be cut from the log before its fsync. The log must hold each once, in order.
func TestAProducersBatchesAreStoredOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, snapshot, covered := New(), New().Snapshot(), 0
		var log []records.Batch
		var refusals Refusals
		refusals.Note(Name{}, single(1, 0), 0) // a connection delivers the first batch first
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				oldest := max(len(log)-rememberedBatches, 0)
				sequence := rapid.IntRange(oldest, len(log)+rememberedBatches).Draw(t, "sequence")
				b := single(1, int32(sequence))
				place, repeat, err := s.Admit(b, 0)
				err = errors.Join(err, refusals.Check(Name{}, s, b, 0))
				if errors.Is(err, kerr.OutOfOrderSequenceNumber) != (sequence > len(log)) || repeat != (sequence < len(log)) {
					t.Fatalf("with %d stored: repeat %t, %v", len(log), repeat, err)
				}
				if err == nil && place.BaseOffset != int64(sequence) {
					t.Fatalf("placed at %d", place.BaseOffset)
				}
				if err == nil && !repeat {
					log = append(log, b)
					s.Appended(b, 0)
				}
			},
			"sync":       func(*rapid.T) { s.Synced(int64(len(log))) },
			"checkpoint": func(*rapid.T) { s.Synced(int64(len(log))); snapshot, covered = s.Snapshot(), len(log) },
			"cut back": func(t *rapid.T) {
				lost := s
				s, log = New(), log[:lost.SyncedEnd()]
				if err := s.Restore(snapshot); err != nil {
					t.Fatal(err)
				}
				for _, b := range log[covered:] {
					s.Appended(b, 0)
				}
				s.Synced(int64(len(log)))
				s.AwaitResends(lost)
			},
		})
	})
}

func TestTheLongestSilentProducersMakeRoom(t *testing.T) {
	s := New()
	for id := range int64(MaxProducers + 1) {
		s.Appended(single(id, 0), id)
	}
	if len(s.producers) > MaxProducers || s.producers[0] != nil || s.producers[MaxProducers-1] == nil {
		t.Fatalf("%d producers are remembered, or the wrong ones", len(s.producers))
	}
}

func TestAMalformedSnapshotIsAnError(t *testing.T) {
	s := New()
	s.Appended(single(1, 0), 0)
	snapshot := s.Snapshot()
	for length := range snapshot {
		if New().Restore(snapshot[:length]) == nil {
			t.Errorf("the first %d bytes were accepted", length)
		}
	}
}

func TestRetentionTakesOnlyAPrefixBelowTheHighWatermark(t *testing.T) {
	segments := []Segment{
		{BaseOffset: 0, EndOffset: 10, Bytes: 100, LatestMs: 1000},
		{BaseOffset: 10, EndOffset: 20, Bytes: 100, LatestMs: 3000},
		{BaseOffset: 20, EndOffset: 30, Bytes: 100, LatestMs: 1000},
	}
	withEmpty := append(slices.Clone(segments), Segment{BaseOffset: 30, EndOffset: 30})
	for name, test := range map[string]struct {
		segments                 []Segment
		ms, bytes, highWatermark int64
		want                     int
	}{
		"no limits":                 {segments, -1, -1, 30, 0},
		"a young segment shields":   {segments, 2000, -1, 30, 1},
		"all are old":               {segments, 0, -1, 30, 3},
		"the last is not committed": {segments, 0, -1, 29, 2},
		"an empty segment stays":    {withEmpty, 0, 0, 30, 3},
		"just too little to drop":   {segments, -1, 201, 30, 0},
		"just enough to drop":       {segments, -1, 200, 30, 1},
	} {
		s := New()
		s.Synced(30)
		s.Commit(test.highWatermark)
		if got := s.Expired(test.segments, &settings.Topic{RetentionMs: test.ms, RetentionBytes: test.bytes}, 4000); got != test.want {
			t.Errorf("%s: %d segments expire, want %d", name, got, test.want)
		}
	}
}

func TestASegmentRollsBySizeAndByAge(t *testing.T) {
	topic := &settings.Topic{SegmentBytes: 100, SegmentMs: 10}
	got := []bool{
		MustRoll(Segment{Bytes: 60}, 40, topic, 10), MustRoll(Segment{Bytes: 60}, 41, topic, 10),
		MustRoll(Segment{Bytes: 60}, 1, topic, 11), MustRoll(Segment{}, 500, topic, 500),
	}
	if want := []bool{false, true, true, false}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
