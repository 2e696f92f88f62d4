package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cleanup holds the values in force for what becomes of a topic's old records.
type Cleanup struct {
	Compact     bool // cleanup.policy has "compact"
	NoRetention bool // it lacks "delete"

	TombstoneMs   int64
	MinLagMs      int64
	MaxLagMs      int64
	MinDirtyRatio float64
}

// Cleaner holds the values in force for the broker's compaction of all topics.
type Cleaner struct {
	Enabled   bool
	BackoffMs int64
	KeysBytes int64
}

const (
	minCompactionLag = "min.compaction.lag.ms"
	maxCompactionLag = "max.compaction.lag.ms"
)

var cleanupProperties = []property[Topic]{
	{
		name: "cleanup.policy", standard: "delete", synonyms: []synonym{{name: "log.cleanup.policy"}},
		doc:  `What happens to old records: "delete" for retention, "compact" to keep the last of each key, or both.`,
		kind: kind[Topic]{kmsg.ConfigTypeList, setPolicy},
	}, {
		name: "delete.retention.ms", standard: "86400000", synonyms: []synonym{{name: "log.cleaner.delete.retention.ms"}},
		doc:  "How long a tombstone stays after it is first compacted.",
		kind: long(0, func(t *Topic) *int64 { return &t.Cleanup.TombstoneMs }),
	}, {
		name: maxCompactionLag, standard: noLimit, synonyms: []synonym{{name: "log.cleaner.max.compaction.lag.ms"}},
		doc:  "How long a record may wait for compaction.",
		kind: long(1, func(t *Topic) *int64 { return &t.Cleanup.MaxLagMs }),
	}, {
		name: "min.cleanable.dirty.ratio", standard: "0.5", synonyms: []synonym{{name: "log.cleaner.min.cleanable.ratio"}},
		doc:  "The share of a partition that must be new before it is compacted again.",
		kind: kind[Topic]{kmsg.ConfigTypeDouble, setDirtyRatio},
	}, {
		name: minCompactionLag, standard: "0", synonyms: []synonym{{name: "log.cleaner.min.compaction.lag.ms"}},
		doc:  "How long a record is safe from compaction.",
		kind: long(0, func(t *Topic) *int64 { return &t.Cleanup.MinLagMs }),
	},
}

var cleanerProperties = []property[Broker]{
	{
		name: "log.cleaner.backoff.ms", standard: "15000", live: true,
		doc:  "How long compaction rests when it has nothing to do.",
		kind: long(0, func(b *Broker) *int64 { return &b.Cleaner.BackoffMs }),
	}, {
		name: "log.cleaner.dedupe.buffer.size", standard: "134217728", live: true,
		doc:  "The memory for the keys of one pass of compaction.",
		kind: long(1024, func(b *Broker) *int64 { return &b.Cleaner.KeysBytes }),
	}, {
		name: "log.cleaner.enable", standard: "true",
		doc:  "Whether this broker compacts at all.",
		kind: boolean(func(b *Broker) *bool { return &b.Cleaner.Enabled }),
	},
}

func setPolicy(t *Topic, value string) error {
	policies := SplitList(value)
	if slices.ContainsFunc(policies, func(p string) bool { return p != "compact" && p != "delete" }) {
		return errors.New(`must be "delete", "compact", or both with a comma between`)
	}
	t.Cleanup.Compact, t.Cleanup.NoRetention = slices.Contains(policies, "compact"), !slices.Contains(policies, "delete")
	return nil
}

func setDirtyRatio(t *Topic, value string) error {
	ratio, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
		return errors.New("must be a number from 0 to 1")
	}
	t.Cleanup.MinDirtyRatio = ratio
	return nil
}

// checkLags refuses a topic's own lags if no record could meet both.
func checkLags(overrides map[string]string) []Problem {
	c := Topic{Cleanup: Cleanup{MaxLagMs: math.MaxInt64}}.With(overrides).Cleanup
	if c.MinLagMs <= c.MaxLagMs {
		return nil
	}
	return []Problem{{Message: fmt.Sprintf("%s (%d) is above %s (%d)", minCompactionLag, c.MinLagMs, maxCompactionLag, c.MaxLagMs)}}
}
