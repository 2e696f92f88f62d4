package cleaner

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a pool, such as fmt's, is emptied by the second
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestKeysStayWithinTheirMemory(t *testing.T) {
	for _, limit := range []int64{3 << 20, 5 << 20} {
		for _, length := range []int{8, 17, 129, 3457, 33_000} {
			before, k := heapBytes(), newKeys(limit)
			for i := 0; k.note(records.Record{Key: fmt.Appendf(nil, "%0*d", length, i)}); i++ {
				if int64(i) > limit {
					t.Fatal("there is always room")
				}
			}
			if used := heapBytes() - before; used > limit || used < limit/4 {
				t.Errorf("%d keys of %d bytes take %d, with a limit of %d", len(k.last), length, used, limit)
			}
			runtime.KeepAlive(k)
		}
	}
}

func TestAKeyLargerThanTheMemoryDoesNotStopCompaction(t *testing.T) {
	k, key := newKeys(10), make([]byte, 100)
	if !k.note(records.Record{Key: key}) || !k.note(records.Record{Key: key, Offset: 1}) || k.note(records.Record{Key: key[1:], Offset: 2}) {
		t.Error("the first key must fit, again and again, and no other")
	}
}

// sifted returns how many records of b stay in a pass at 5000 that has read b, and began at dirty.
func sifted(t *testing.T, b records.Batch, dirty int64, allInSync bool) int32 {
	s := sieve{Plan: Plan{Facts: threeAndActive(), dirty: dirty}, state: partition.New(), keys: newKeys(1000)}
	s.AllInSync = allInSync
	if _, err := s.learn(b); err != nil {
		t.Fatal(err)
	}
	b, _, err := s.sift(b)
	if err != nil {
		t.Fatal(err)
	}
	return b.Count()
}

func TestAnExpiredTombstoneWaitsForTheOldValuesAndForEveryReplica(t *testing.T) {
	b, _, err := new(records.Rewriter).Filter(batchtest.Keyed(0, "gone").Bytes(), func(records.Record) bool { return true }, 4000)
	if err != nil {
		t.Fatal(err)
	}
	if got := []int32{sifted(t, b, 0, true), sifted(t, b, 1, false), sifted(t, b, 1, true)}; !slices.Equal(got, []int32{1, 1, 0}) {
		t.Errorf("in its first pass here, with a replica away, and after both, %v stay", got)
	}
}

func TestRecordsWithoutAKeyAreDropped(t *testing.T) {
	if left := sifted(t, batchtest.New(0, "from before the policy changed").Bytes(), 0, true); left != 0 {
		t.Errorf("%d stay", left)
	}
}

func TestFillersJoinWithinAnEpochAndTheRangeOfABatch(t *testing.T) {
	var got []string
	j := joiner{write: func(b records.Batch) error {
		got = append(got, fmt.Sprint(b.BaseOffset(), "-", b.EndOffset()))
		return nil
	}}
	for _, b := range []records.Batch{
		records.Filler(0, 1, 0), records.Filler(1, 5, 0), records.Filler(5, 6, 1), records.Filler(6, 15, 1), records.Filler(15, 10+math.MaxInt32, 1),
	} {
		if err := j.add(b); err != nil {
			t.Fatal(err)
		}
	}
	if err := j.flush(); err != nil || !slices.Equal(got, []string{"0-5", "5-15", "15-2147483657"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
