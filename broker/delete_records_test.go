package broker_test

import (
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

func (c *conn) tryDeleteBefore(topic string, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	req := &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}
	return c.ask(req).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0]
}

// deleteBefore returns the low watermark.
func (c *conn) deleteBefore(topic string, offset int64) int64 {
	c.t.Helper()
	result := c.tryDeleteBefore(topic, offset)
	equal(c.t, "the deletion's error code", result.ErrorCode, 0)
	return result.LowWatermark
}

func (c *conn) expectEarliest(topic string, offset int64) {
	c.t.Helper()
	equal(c.t, "the earliest offset", c.lookUp(topic, earliest).Offset, offset)
	equal(c.t, "a fetch's log start offset", c.fetch(topic, offset).LogStartOffset, offset)
	expectCode(c.t, "a fetch before it", c.fetch(topic, offset-1).ErrorCode, kerr.OffsetOutOfRange)
}

// recordsAreDeleted is a part of the conformance test.
func recordsAreDeleted(t *testing.T, c *conn, topic string) {
	equal(t, "the low watermark of an empty log", c.deleteBefore(topic, latest), 0)
	c.produce(topic, batch("a", "b"))
	c.produce(topic, batch("c", "d"))
	compacted := topic + "-compacted"
	c.create(compacted, "cleanup.policy=compact")
	eventually(t, "a leader", func() bool { return listed(c.ask(listOffsetsRequest(compacted, latest))).ErrorCode == 0 })
	expectCode(t, "a record without a key", c.tryProduce(compacted, batch("a")).ErrorCode, kerr.InvalidRecord)
	for name, test := range map[string]struct {
		result kmsg.DeleteRecordsResponseTopicPartition
		want   *kerr.Error
	}{
		"beyond the high watermark": {c.tryDeleteBefore(topic, 5), kerr.OffsetOutOfRange},
		"a negative offset":         {c.tryDeleteBefore(topic, -2), kerr.OffsetOutOfRange},
		"an unknown topic":          {c.tryDeleteBefore("unknown", 0), kerr.UnknownTopicOrPartition},
		"a compacted topic":         {c.tryDeleteBefore(compacted, 0), kerr.PolicyViolation},
	} {
		expectCode(t, name, test.result.ErrorCode, test.want)
		equal(t, name+": the low watermark", test.result.LowWatermark, -1)
	}
	equal(t, "the low watermark inside a batch", c.deleteBefore(topic, 3), 3)
	equal(t, "the low watermark after a lower offset", c.deleteBefore(topic, 1), 3)
	c.expectEarliest(topic, 3)
	c.expectRecords(c.fetch(topic, 3), "2:c 3:d")
	equal(t, "the first offset since 1970", c.lookUp(topic, 0).Offset, 3)
	equal(t, "the low watermark for -1", c.deleteBefore(topic, latest), 4)
	equal(t, "a produce's log start offset", c.tryProduce(topic, batch("e")).LogStartOffset, 4)
	c.expectLog(topic, "4:e")
}

func TestDeletedRecordsStayDeletedAfterACrash(t *testing.T) {
	r := start(t)
	r.create("t", "cleanup.policy=compact,delete")
	now := time.Now().UnixMilli()
	r.produce("t", batchtest.Keyed(now+100, "a=latest"))
	r.produce("t", batchtest.Keyed(now, "b=1", "c=2", "d=3"))
	r.deleteBefore("t", 2)
	r = startWith(t, r.crashImage())
	r.expectEarliest("t", 2)
	found := r.lookUp("t", -3)
	equal(t, "the latest timestamp that is left", [2]int64{found.Offset, found.Timestamp}, [2]int64{3, now + 2})
	client, ctx := newFranz(t, r, "t", kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	fetches := client.PollFetches(ctx)
	must(t, fetches.Err())
	equal(t, "a consumer's first offset", fetches.Records()[0].Offset, 2)
}

func TestTheSegmentsOfDeletedRecordsAreRemoved(t *testing.T) {
	r := start(t, "log.retention.check.interval.ms=10")
	r.create("t", "segment.bytes=1024", "retention.ms=-1")
	for range 3 {
		r.produce("t", batch(padded("a", 900), "b"))
	}
	for _, step := range []struct{ offset, segments int }{{3, 2}, {6, 1}} {
		r.deleteBefore("t", int64(step.offset))
		eventually(t, "the removal", func() bool { return len(files(t, r.config, "topics/t.*/0/0*")) == step.segments })
		r = r.restart()
		r.expectEarliest("t", int64(step.offset))
	}
	equal(t, "the next offset", r.produce("t", batch("c")), 6)
}

func TestADeletionSurvivesFailoversAndReachesAReplicaThatWasAway(t *testing.T) {
	c := startCluster(t, 3)
	c.createOn("t", []int32{1, 2, 3}, "min.insync.replicas=1")
	leader := c.running[1]
	leader.produce("t", batch("a", "b"))
	c.stop(3)
	c.await("t", 1, 1, 2)
	leader.produce("t", batch("c", "d"))
	expectCode(t, "a follower", c.running[2].tryDeleteBefore("t", 3).ErrorCode, kerr.NotLeaderForPartition)
	equal(t, "the low watermark", leader.deleteBefore("t", 3), 3)
	_, err := os.Stat(files(t, c.configs[2], "topics/t.*/0")[0] + "/begin")
	must(t, err) // the reply has waited for the follower

	c.start(3)
	c.await("t", 1, 1, 2, 3)
	c.stop(1)
	c.await("t", 2, 2, 3).expectEarliest("t", 3)
	c.start(1)
	c.await("t", 2, 1, 2, 3)
	expectCode(t, "the move", c.any().move("t", 3), nil)
	c.await("t", 3, 3).expectEarliest("t", 3)
	c.running[3].expectLog("t", "2:c 3:d")
}
