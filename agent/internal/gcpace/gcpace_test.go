package gcpace

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestLimitFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	Start()
	awaitLimit := func(lowest, highest int64) {
		agenttest.WaitFor(t, "the limit to change", func() bool {
			runtime.GC()
			limit := debug.SetMemoryLimit(-1)
			return lowest <= limit && limit <= highest
		})
	}
	held := make([]byte, 100<<20)
	awaitLimit(150<<20, 180<<20)
	runtime.KeepAlive(held)
	awaitLimit(usualBytes, usualBytes)
	ExpectBroker()
	defer hasBroker.Store(false)
	awaitLimit(brokerBytes, brokerBytes)
}

func TestOneSlowCollectionDoesNotRaiseTheLimit(t *testing.T) {
	var p pace
	for _, needed := range []int64{usualBytes, usualBytes, 2 * usualBytes, usualBytes} {
		if p = p.after(needed); p.limit != usualBytes {
			t.Fatalf("the limit is %d after a need of %d", p.limit, needed)
		}
	}
}

func TestALargeHeapGetsASmallerShareOfGarbage(t *testing.T) {
	for live, want := range map[int64]int64{20 << 20: 10 << 20, 300 << 20: ampleBytes, 8 << 30: 1 << 30} {
		if got := garbageBytes(live); got != want {
			t.Errorf("%d bytes get %d", live, got)
		}
	}
}
