package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestPaceFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	awaitPercent := func(want uint64) {
		agenttest.WaitFor(t, "the collector's pace to change", func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return percent[0].Value.Uint64() == want
		})
	}
	held := make([]byte, 64<<20)
	awaitPercent(minPercent)
	runtime.KeepAlive(held)
	awaitPercent(maxPercent)
}
