package broker_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/broker/internal/batchtest"
)

const quickRetention = "log.retention.check.interval.ms=10"

// afterEachEnd runs test once with a broker that is closed, and once with one that is killed. stop
// returns the settings with which to start the next.
func afterEachEnd(t *testing.T, test func(t *testing.T, stop func(*rig) broker.Config)) {
	t.Run("closed", func(t *testing.T) {
		test(t, func(r *rig) broker.Config {
			must(t, r.broker.Close())
			return r.config
		})
	})
	t.Run("killed", func(t *testing.T) { test(t, (*rig).crashImage) })
}

func TestResentBatchesAreStoredOnceAcrossARestart(t *testing.T) {
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t)
		r.create("t", "segment.bytes=1024")
		id := r.newProducerID()
		sendFive := func() {
			for i := range int32(5) {
				equal(t, "the offset", r.produce("t", batch(padded("a", 400)).From(id, 0, i)), int64(i))
			}
		}
		sendFive()
		r = startWith(t, stop(r))
		sendFive()
		equal(t, "the end", r.lookUp("t", latest).Offset, 5)
		equal(t, "a new producer id is another", r.newProducerID() > id, true)
	})
}

func TestEachStartIsANewLeaderEpoch(t *testing.T) {
	r := start(t)
	r.create("t")
	r.produce("t", batch("a", "b"))
	r = r.restart().restart() // epoch 1 writes nothing
	r.produce("t", batch("c"))
	equal(t, "the leader epoch", r.describe("t", false).Partitions[0].LeaderEpoch, 2)

	for asked, want := range map[int32][2]int64{0: {0, 2}, 1: {0, 2}, 2: {2, 3}, 3: {-1, -1}} {
		req := &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: 2, LeaderEpoch: asked}}},
		}}
		got := r.ask(req).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
		equal(t, fmt.Sprint("the end of epoch ", asked), [2]int64{int64(got.LeaderEpoch), got.EndOffset}, want)
	}
	stale := fetchRequest("t", 0)
	stale.Topics[0].Partitions[0].CurrentLeaderEpoch = 1
	expectCode(t, "an old epoch", fetched(r.ask(stale)).ErrorCode, kerr.FencedLeaderEpoch)
	diverged := fetchRequest("t", 9)
	diverged.Topics[0].Partitions[0].LastFetchedEpoch = 0
	equal(t, "where the logs part", fetched(r.ask(diverged)).DivergingEpoch.EndOffset, 2)
}

func TestOffsetsAndProducersOutliveTheirRecords(t *testing.T) {
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t, quickRetention)
		r.create("t", "retention.ms=3600000")
		old := batchtest.New(time.Now().Add(-2*time.Hour).UnixMilli(), "a", "b").From(1, 0, 0)
		r.produce("t", old)
		eventually(t, "the active segment to expire", func() bool { return r.log.has("retention removed") && len(files(t, r.config, "topics/*/0/0*")) == 1 })
		r = startWith(t, stop(r))
		expectCode(t, "an expired offset", r.fetch("t", 1).ErrorCode, kerr.OffsetOutOfRange)
		equal(t, "the offset of a repeat", r.produce("t", old), 0)
		r.produce("t", batch("c").From(1, 0, 2))
		r.expectLog("t", "2:c")
	})
}

func TestRetentionBySizeKeepsAtLeastThatMuch(t *testing.T) {
	r := start(t, quickRetention)
	r.create("t", "segment.bytes=1024", "retention.bytes=2500")
	for i := range 6 {
		r.produce("t", batch(padded(fmt.Sprint(i), 900)))
	}
	eventually(t, "three segments to go", func() bool { return len(files(t, r.config, "topics/*/0/0*")) == 3 })
	r.expectLog("t", "3:3....... 4:4....... 5:5.......")
}

func TestAProducerThatWasForgottenMayGoOn(t *testing.T) {
	r := start(t, quickRetention, "producer.id.expiration.ms=1")
	r.create("t")
	r.produce("t", batch("a", "b").From(1, 0, 0))
	eventually(t, "a sequence that only a stranger may send", func() bool { return r.tryProduce("t", batch("c").From(1, 0, 9)).ErrorCode == 0 })
	r.expectLog("t", "0:a 1:b 2:c")
}

func TestBelowTheFloorOnlyProducesStop(t *testing.T) {
	r := start(t, quickRetention)
	r.create("t")
	r.produce("t", batch("a").From(1, 0, 0))
	r.config.MinFreeSpace = new(int64(math.MaxInt64))
	r = r.restart()

	refused := r.tryProduce("t", batch("b").From(2, 0, 0))
	expectCode(t, "a produce", refused.ErrorCode, kerr.KafkaStorageError)
	equal(t, "the reason is given", strings.Contains(*refused.ErrorMessage, "min_free_space"), true)
	expectCode(t, "the batch behind it", r.tryProduce("t", batch("c").From(2, 0, 1)).ErrorCode, kerr.OutOfOrderSequenceNumber)
	old := produceRequest("t", batch("b").Bytes())
	old.Version = 3
	expectCode(t, "an old client's produce", produced(r.ask(old)).ErrorCode, kerr.NotLeaderForPartition)
	equal(t, "the offset of a repeat", r.produce("t", batch("a").From(1, 0, 0)), 0)
	r.expectLog("t", "0:a")
	expectCode(t, "deleting a topic", r.tryDelete("t"), nil)
}

// flip damages the one place in the topics' files where text is.
func flip(t *testing.T, config broker.Config, text string) {
	t.Helper()
	for _, path := range files(t, config, "topics/*/0/0*/0*") {
		data, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			data[at] ^= 1
			must(t, os.WriteFile(path, data, 0o600))
			return
		}
	}
	t.Fatalf("no file holds %q", text)
}

func TestADamagedBatchCostsOnlyItselfAndItsOffsetsAreNotReused(t *testing.T) {
	for damaged, want := range map[string]string{
		"sealed": "1:........ 2:second 3:last 4:too",
		"second": "0:sealed 1:........ 3:last 4:too",
		"last":   "0:sealed 1:........ 2:second",
	} {
		t.Run(damaged, func(t *testing.T) {
			afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
				r := start(t)
				r.create("t", "segment.bytes=1024")
				for _, values := range [][]string{{"sealed"}, {padded("", 850)}, {"second"}, {"last", "too"}} {
					r.produce("t", batch(values...))
				}
				config := stop(r)
				flip(t, config, damaged)
				r = startWith(t, config)
				r.expectLog("t", want)
				equal(t, "the damage is reported", r.log.has("the log is damaged"), true)
				equal(t, "the next offset", r.produce("t", batch("next")), 5)
				startWith(t, stop(r)).expectLog("t", want+" 5:next")
			})
		})
	}
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	r := start(t)
	r.create("t")
	for i := range 4 {
		r.produce("t", batch(padded(fmt.Sprint(i), 20_000)))
	}
	must(t, r.broker.Close())
	path := files(t, r.config, "topics/*/0/0*/index")[0]
	whole, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, make([]byte, len(whole)), 0o600))
	r = r.restart()
	r.expectRecords(r.fetch("t", 3), "3:3.......")
	eventually(t, "the index as it was", func() bool {
		rebuilt, _ := os.ReadFile(path)
		return bytes.Equal(rebuilt, whole)
	})
}
