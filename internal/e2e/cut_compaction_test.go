//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

func TestPowerCutsDuringCompactionLoseNoLastValue(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		b := newBroker(t)
		config := `config = { "log.cleanup.policy" = "compact", "log.cleaner.backoff.ms" = 10, "log.cleaner.max.compaction.lag.ms" = 20 }` + "\n"
		body := settings("listen", b.addr, "min_free_space", b.minFreeSpace) + config
		pipeline := agenttest.WritePipeline(t, t.TempDir(), settings("data_dir", b.dataDir)+block("broker", body))
		power := newPower(t, random, b.dataDir)
		launch := func() *agenttest.Agent { return startOn(t, power.Disk, pipeline) }
		var acked int64
		for round := 0; ; round++ {
			agent := launch()
			agent.AwaitListener(b.addr)
			end, kept := expectLastValues(t, b.addr, acked)
			if round == cutRounds {
				if t.Logf("%v; %d of %d records are left", power, kept, end); int64(kept) == end {
					t.Error("nothing was compacted")
				}
				return
			}
			stalled, written := power.StallAfter(random.IntN(150)), make(chan int64, 1)
			go func() { written <- writeKeys(t, b.addr, end) }()
			await(t, agent, "the disk to stall", func() bool { return closed(stalled) })
			faultrig.Dawdle(random, stalledFor)
			power.fail(agent)
			if acked = <-written; round%3 == 2 {
				power.failDuringRecovery(launch)
			}
		}
	})
}

// recordAt gives most offsets a key that comes again, and some a key of their own.
func recordAt(offset int64) record {
	key := offset % 11
	if offset%7 == 0 {
		key = offset
	}
	return record{offset, fmt.Sprint(key), fmt.Sprint(offset, strings.Repeat(".", 100))}
}

// writeKeys goes on until the broker is gone, and returns the end of what was acknowledged.
func writeKeys(t *testing.T, addr string, next int64) int64 {
	_ = withClient(t.Context(), addr, func(c client) error {
		for {
			batch := &sarama.RecordBatch{Version: 2, LastOffsetDelta: 2, FirstTimestamp: time.Now(), MaxTimestamp: time.Now(), ProducerID: -1}
			for delta := range int64(3) {
				r := recordAt(next + delta)
				batch.Records = append(batch.Records, &sarama.Record{OffsetDelta: delta, Key: []byte(r.key), Value: []byte(r.value)})
			}
			if _, err := c.produce(logsTopic, batch); err != nil {
				return err
			}
			next += 3
		}
	})
	return next
}

// expectLastValues returns the end of the topic, and how many records it holds.
func expectLastValues(t *testing.T, addr string, acked int64) (end int64, kept int) {
	got, want := map[string]record{}, map[string]record{}
	err := withClient(t.Context(), addr, func(c client) error {
		if err := c.ensureTopic(logsTopic, "2048"); err != nil {
			return err
		}
		return c.readToEnd(logsTopic, 0, func(r record) { got[r.key], end, kept = r, r.offset+1, kept+1 })
	})
	for offset := range end {
		want[recordAt(offset).key] = recordAt(offset)
	}
	if err != nil || end < acked || !maps.Equal(got, want) {
		t.Fatalf("the topic ends at %d, after %d were acknowledged, and has %d keys where %d last values are expected: %v", end, acked, len(got), len(want), err)
	}
	return end, kept
}
