package broker_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestALongTopicNameIsNotKeptForEachPartition(t *testing.T) {
	r, req := start(t), fetchRequest(strings.Repeat("x", 30_000), 0)
	req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 2000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expectCode(t, "the fetch", fetched(r.ask(req)).ErrorCode, kerr.UnknownTopicOrPartition)
	runtime.ReadMemStats(&after)
	equal(t, "less than 20 MiB are allocated", after.TotalAlloc-before.TotalAlloc < 20<<20, true)
}

func TestARefusedBatchIsNotRememberedByANameThatNoTopicCanHave(t *testing.T) {
	r, name := start(t), strings.Repeat("x", 30_000)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for id := range int64(1000) {
		expectCode(t, "the produce", r.tryProduce(name, batch("lost").From(id, 0, 0)).ErrorCode, kerr.UnknownTopicOrPartition)
	}
	equal(t, "less than 15 MiB are kept", heap()-before < 15<<20, true)
}
