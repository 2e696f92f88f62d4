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
