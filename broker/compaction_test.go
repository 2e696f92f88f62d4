package broker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

const quickCleaner = "log.cleaner.backoff.ms=10"

// eagerly returns the properties of a topic whose every record is compacted at once.
func eagerly(more ...string) []string {
	return append(more, "cleanup.policy=compact", "max.compaction.lag.ms=1")
}

func keyed(pairs ...string) batchtest.Batch { return batchtest.Keyed(time.Now().UnixMilli(), pairs...) }

// awaitRecords waits until one fetch from the start returns these records, and leads to the end.
func (c *conn) awaitRecords(topic, want string, end int64) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s to hold %q up to %d", topic, want, end), func() bool {
		got, next := c.decode(c.fetch(topic, 0))
		return got == want && next == end
	})
}

func TestACompactedTopicRefusesRecordsWithoutAKey(t *testing.T) {
	r := start(t)
	for i, policy := range []string{"compact", "compact,delete", " delete , compact"} {
		topic := fmt.Sprint("t", i)
		r.create(topic, "cleanup.policy="+policy)
		expectCode(t, policy, r.tryProduce(topic, batch("no key")).ErrorCode, kerr.InvalidRecord)
		equal(t, "the offset of an empty key", r.produce(topic, keyed("=v")), 0)
	}
	for _, bad := range [][]string{{"min.cleanable.dirty.ratio=1.5"}, {"min.cleanable.dirty.ratio=NaN"}, {"min.compaction.lag.ms=2", "max.compaction.lag.ms=1"}} {
		expectCode(t, bad[0], r.tryCreate(newTopic("bad", 1, bad...)).ErrorCode, kerr.InvalidConfig)
	}
}

func TestAConsumerReachesTheEndOfALogWhoseLastRecordsAreGone(t *testing.T) {
	r := start(t, quickCleaner)
	r.create("t", eagerly("delete.retention.ms=0")...)
	kept := keyed("a=1", "b=2")
	for _, b := range []batchtest.Batch{keyed("a=0"), kept, keyed("a=3"), keyed("a")} {
		r.produce("t", b)
	}
	r.awaitRecords("t", "2:2", 5)
	r = r.restart()
	r.expectLog("t", "2:2")
	equal(t, "the earliest offset", r.lookUp("t", earliest).Offset, 0)
	equal(t, "the first offset since 1970", r.lookUp("t", 0).Offset, 2)
	equal(t, "the latest timestamp", r.lookUp("t", -3).Timestamp, kept.MaxTimestamp)
	equal(t, "the next offset", r.produce("t", keyed("c=4")), 5)
	after := keyed("c=4").Bytes()
	equal(t, "the bytes fetched from a gap", len(r.fetch("t", 3).RecordBatches), len(after))
}

func TestRetentionSparesATopicThatIsOnlyCompacted(t *testing.T) {
	r := start(t, quickCleaner, "log.retention.check.interval.ms=10", "log.retention.ms=1")
	r.create("only", eagerly()...)
	r.create("both", "cleanup.policy=compact,delete")
	r.produce("only", keyed("a=1", "a=2"))
	for end := range int64(2) { // so a whole round of retention has begun since
		r.produce("both", keyed("a=1"))
		eventually(t, "retention", func() bool { return r.lookUp("both", earliest).Offset == end+1 })
	}
	r.awaitRecords("only", "1:2", 2)
}

func TestRealClientsReadACompactedTopicInEachCodec(t *testing.T) {
	r := start(t, quickCleaner)
	for number, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		topic := fmt.Sprint("codec-", number)
		r.create(topic, eagerly()...)
		client, ctx := newFranz(t, r, topic, kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
		client.PurgeTopicsFromConsuming(topic)
		// Of each batch, nothing stays but for the last, which loses every second record.
		var last []*kgo.Record
		for range 3 {
			last = nil
			for i := range 800 {
				record := &kgo.Record{Key: fmt.Append(nil, i/2), Value: []byte(line(i)), Headers: []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, i)}}}
				if record.Timestamp = time.UnixMilli(int64(1e12 + i)); i == 401 {
					record.Value = nil
				}
				if client.Produce(ctx, record, nil); i%2 == 1 {
					last = append(last, record)
				}
			}
			must(t, client.Flush(ctx))
		}
		eventually(t, "compaction", func() bool {
			text, _ := r.decode(r.fetch(topic, 0))
			return strings.HasPrefix(text, "1601:")
		})
		equal(t, "the stored codec", storedCodec(r, topic), number)
		expectFromFranz(t, r, topic, last)
		expectFromSarama(t, r, topic, last)
	}
}

func describeRecord(offset int64, key, value []byte, at time.Time, header []byte) string {
	return fmt.Sprintf("%d: %s=%s (null: %t) at %d with %s", offset, key, value, value == nil, at.UnixMilli(), header)
}

func describeFranz(r *kgo.Record) string {
	return describeRecord(r.Offset, r.Key, r.Value, r.Timestamp, r.Headers[0].Value)
}

func expectFromFranz(t *testing.T, r *rig, topic string, want []*kgo.Record) {
	client, ctx := newFranz(t, r, topic)
	for len(want) > 0 {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for _, got := range fetches.Records() {
			equal(t, "franz-go's record", describeFranz(got), describeFranz(want[0]))
			want = want[1:]
		}
	}
}

func expectFromSarama(t *testing.T, r *rig, topic string, want []*kgo.Record) {
	config := sarama.NewConfig()
	config.Consumer.MaxWaitTime = patience / 1000
	consumer, err := sarama.NewConsumer([]string{r.broker.Addr()}, config)
	must(t, err)
	defer consumer.Close()
	partition, err := consumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
	must(t, err)
	defer partition.Close()
	for _, record := range want {
		select {
		case m := <-partition.Messages():
			equal(t, "Sarama's record", describeRecord(m.Offset, m.Key, m.Value, m.Timestamp, m.Headers[0].Value), describeFranz(record))
		case <-time.After(patience):
			t.Fatalf("Sarama is stuck before offset %d", record.Offset)
		}
	}
}

func TestAFollowerCatchesUpFromACompactedLeaderAndThenLeads(t *testing.T) {
	c := startCluster(t, 3, quickCleaner)
	c.createOn("t", []int32{1, 2}, eagerly("delete.retention.ms=0")...)
	leader := c.running[1]
	id := leader.newProducerID()
	leader.produce("t", keyed("gone=0", "kept=1"))
	leader.produce("t", keyed("a=2"))
	c.stop(2) // its log ends inside what becomes one filler
	c.await("t", 1, 1)
	leader.produce("t", keyed("a=3"))
	repeated := keyed("a=4").From(id, 0, 0)
	leader.produce("t", repeated)
	leader.produce("t", keyed("gone", "a=6"))
	leader.awaitRecords("t", "1:1 5: 6:6", 7)
	leader.produce("t", keyed("a=7"))
	leader.awaitRecords("t", "1:1 5: 7:7", 8) // the tombstone waits for the follower

	c.start(2)
	c.await("t", 1, 1, 2).awaitRecords("t", "1:1 7:7", 8)
	c.stop(1)
	heir := c.await("t", 2, 2)
	c.start(1) // or the heir would keep a tombstone that it has copied
	heir.awaitRecords("t", "1:1 7:7", 8)
	equal(t, "the offset of a repeat", heir.produce("t", repeated), 4)
	equal(t, "a report of damage", heir.log.has("storage failed") || heir.log.has("lacks records"), false)
}

func TestDamageThatCompactionMeetsIsMendedFromAnotherReplica(t *testing.T) {
	c := startCluster(t, 3, "log.cleaner.enable=false")
	c.createOn("t", []int32{1, 2}, eagerly("segment.bytes=1024")...)
	for _, pair := range []string{"a=0", "b=damaged", "a=2"} {
		c.running[1].produce("t", keyed(padded(pair, 900)))
	}
	c.running[1].expectLog("t", "0:0....... 1:damaged. 2:2.......")
	c.stop(2)
	path := files(t, c.configs[2], "topics/t.*/0/*01-0/*01")[0]
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(data), "damaged", "DAMAGED", 1)), 0o600))
	c.configs[2].Properties["log.cleaner.enable"], c.configs[2].Properties["log.cleaner.backoff.ms"] = "true", "10"

	c.start(2)
	eventually(t, "the cut", func() bool { return c.running[2].log.has("it is damaged from there on") })
	c.await("t", 1, 1, 2)
	c.stop(1)
	c.await("t", 2, 2).awaitRecords("t", "1:damaged. 2:2.......", 3)
}

func TestGroupsAreTheSameAfterTheirOffsetsAreCompacted(t *testing.T) {
	r := start(t, quickCleaner, "offsets.topic.num.partitions=1", "log.cleaner.max.compaction.lag.ms=1", "log.cleaner.delete.retention.ms=0")
	r.create("t")
	kept, deleted := r.newMember("kept", "t").settle(), r.newMember("deleted", "t").settle()
	for offset := range int64(20) {
		kept.commit(offset)
		deleted.commit(offset)
	}
	deleted.leave()
	expectCode(t, "the deletion", deleted.deleteGroup(), nil)
	eventually(t, "one group and one offset to be left", func() bool {
		part := r.fetch(offsetsTopic, 0)
		left, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &part, kgo.DefaultDecompressor(), nil)
		return len(left.Records) == 2
	})

	r = r.restart()
	kept.connect(r.conn)
	deleted.connect(r.conn)
	expectCode(t, "a member's heartbeat", kept.heartbeat(), nil)
	equal(t, "its offset", kept.offset(), "19 3 note")
	equal(t, "the deleted group", deleted.offset()+deleted.describeGroup().State, noOffset+"Dead")
	expectCode(t, "DeleteRecords", r.tryDeleteBefore(offsetsTopic, 0).ErrorCode, kerr.InvalidTopicException)
}

func TestReadersMissNoLastValueWhileEachReplicaCompacts(t *testing.T) {
	const keys, end = 7, 420
	c := startCluster(t, 2, quickCleaner)
	c.createOn("t", []int32{1, 2}, eagerly("segment.bytes=1024")...)
	r := c.running[1]
	readAll := func(r *rig, upTo int64) {
		last := map[string]int64{}
		for offset := int64(0); offset < upTo; {
			req := fetchRequest("t", offset)
			req.MaxBytes = 300
			part := fetched(r.ask(req))
			decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, &part, kgo.DefaultDecompressor(), nil)
			must(t, decoded.Err)
			equal(t, "the reader's progress", next > offset, true)
			for _, record := range decoded.Records {
				last[string(record.Key)] = record.Offset
			}
			offset = next
		}
		for offset := upTo - keys; offset < upTo; offset++ {
			equal(t, "the last offset of a key", last[fmt.Sprint(offset%keys)], offset)
		}
	}
	for offset := int64(0); offset < end; offset += 2 {
		if r.produce("t", keyed(fmt.Sprint(offset%keys, "=v"), fmt.Sprint((offset+1)%keys, "=v"))); offset > keys {
			readAll(r, offset+2)
		}
	}
	equal(t, "that the leader has compacted", r.log.has("compacted the log"), true)
	expectCode(t, "the move", r.move("t", 2), nil)
	heir := c.await("t", 2, 2)
	readAll(heir, end)
	equal(t, "an error", r.log.has("level=ERROR") || heir.log.has("level=ERROR"), false)
}
