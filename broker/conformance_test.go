package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

// conformance holds the behaviour that this broker shares with Apache Kafka. With the interop tag
// the same checks run against that. Each gets an empty topic of one partition.
var conformance = map[string]func(t *testing.T, c *conn, topic string){
	"bad_batches_are_refused":                   badBatchesAreRefused,
	"a_fetch_returns_whole_batches":             fetchReturnsWholeBatches,
	"a_fetch_never_returns_null_records":        fetchNeverReturnsNull,
	"a_producers_leader_epoch_is_replaced":      leaderEpochIsReplaced,
	"sequence_numbers_are_enforced":             sequencesAreEnforced,
	"offsets_are_found_by_time":                 offsetsAreFoundByTime,
	"bad_topics_are_refused":                    badTopicsAreRefused,
	"an_empty_assignment_is_refused":            emptyAssignmentIsRefused,
	"only_brokers_endpoints_are_described":      onlyBrokersAreDescribed,
	"partitions_only_grow":                      partitionsOnlyGrow,
	"a_leader_epoch_from_the_future_is_fenced":  futureEpochIsFenced,
	"a_topics_properties_change_while_running":  topicPropertiesChange,
	"alter_configs_replaces_all_properties":     alterConfigsReplaces,
	"lists_are_appended_to_and_subtracted_from": listsAreEdited,
	"the_nearest_source_of_a_property_wins":     nearestSourceWins,
	"bad_changes_of_properties_are_refused":     badChangesAreRefused,
	"records_are_deleted":                       recordsAreDeleted,
}

func runConformance(t *testing.T, addr string) {
	for name, check := range conformance {
		t.Run(name, func(t *testing.T) {
			c := dial(t, addr)
			c.create(name, "max.message.bytes=10000")
			eventually(t, "a leader", func() bool { return listed(c.ask(listOffsetsRequest(name, latest))).ErrorCode == 0 })
			check(t, c, name)
		})
	}
}

func TestConformance(t *testing.T) { runConformance(t, start(t).broker.Addr()) }

func badBatchesAreRefused(t *testing.T, c *conn, topic string) {
	changed := func(change func(*batchtest.Batch)) []byte {
		b := batch("a", "b")
		change(&b)
		return b.Bytes()
	}
	flipped := batch("a").Bytes()
	flipped[len(flipped)-2] ^= 1
	for name, test := range map[string]struct {
		data []byte
		want *kerr.Error
	}{
		"a wrong CRC":            {flipped, kerr.CorruptMessage},
		"no batch":               {[]byte{}, kerr.InvalidRecord},
		"two batches":            {append(batch("a").Bytes(), batch("b").Bytes()...), kerr.InvalidRecord},
		"half a batch":           {batch("abcdefgh").Bytes()[:66], kerr.InvalidRecord},
		"too large":              {batch(padded("a", 10_000)).Bytes(), kerr.MessageTooLarge},
		"a wrong count":          {changed(func(b *batchtest.Batch) { b.NumRecords = 3 }), kerr.InvalidRecord},
		"a missing record":       {changed(func(b *batchtest.Batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord},
		"a surplus record":       {changed(func(b *batchtest.Batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), kerr.InvalidRecord},
		"a control batch":        {changed(func(b *batchtest.Batch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		"a time far ahead":       {batchtest.New(time.Now().Add(2*time.Hour).UnixMilli(), "a").Bytes(), kerr.InvalidTimestamp},
		"an id with no sequence": {batch("a").From(7, 0, -1).Bytes(), kerr.InvalidRecord},
	} {
		expectCode(t, name, produced(c.ask(produceRequest(topic, test.data))).ErrorCode, test.want)
	}
	req := produceRequest(topic, batch("a").Bytes())
	req.Acks = 2
	expectCode(t, "acks=2", produced(c.ask(req)).ErrorCode, kerr.InvalidRequiredAcks)
	expectCode(t, "an unknown topic", c.tryProduce("unknown", batch("a")).ErrorCode, kerr.UnknownTopicOrPartition)
	c.expectLog(topic, "")
}

func fetchReturnsWholeBatches(_ *testing.T, c *conn, topic string) {
	c.produce(topic, batch("a", "b"))
	c.produce(topic, batch("c", "d"))
	for version := int16(4); version <= 12; version++ {
		req := fetchRequest(topic, 1)
		req.Version, req.IsolationLevel = version, int8(version%2)
		part := fetched(c.ask(req))
		c.expectRecords(part, "0:a 1:b 2:c 3:d")
		equal(c.t, "high watermark and last stable offset", [2]int64{part.HighWatermark, part.LastStableOffset}, [2]int64{4, 4})
	}
	c.expectRecords(c.fetch(topic, 3), "2:c 3:d")
	req := fetchRequest(topic, 0)
	req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 1, 1
	c.expectRecords(fetched(c.ask(req)), "0:a 1:b")
}

func fetchNeverReturnsNull(t *testing.T, c *conn, topic string) {
	for name, test := range map[string]struct {
		part kmsg.FetchResponseTopicPartition
		want *kerr.Error
	}{
		"an empty partition": {c.fetch(topic, 0), nil},
		"beyond the end":     {c.fetch(topic, 1), kerr.OffsetOutOfRange},
		"a negative offset":  {c.fetch(topic, -1), kerr.OffsetOutOfRange},
		"an unknown topic":   {c.fetch("unknown", 0), kerr.UnknownTopicOrPartition},
	} {
		expectCode(t, name, test.part.ErrorCode, test.want)
		equal(t, name+": records are empty and not null", test.part.RecordBatches != nil && len(test.part.RecordBatches) == 0, true)
		equal(t, name+": the preferred replica", test.part.PreferredReadReplica, -1)
	}
	req := fetchRequest(topic, 0)
	req.SessionID, req.SessionEpoch = 77, 1
	expectCode(t, "an unknown session", c.ask(req).(*kmsg.FetchResponse).ErrorCode, kerr.FetchSessionIDNotFound)
}

func leaderEpochIsReplaced(t *testing.T, c *conn, topic string) {
	for _, epoch := range []int32{-1, 0, 9} {
		sent := batch("a")
		sent.PartitionLeaderEpoch = epoch
		var stored kmsg.RecordBatch
		must(t, stored.ReadFrom(c.fetch(topic, c.produce(topic, sent)).RecordBatches))
		equal(t, "the stored leader epoch", stored.PartitionLeaderEpoch, 0)
	}
}

func sequencesAreEnforced(t *testing.T, c *conn, topic string) {
	for _, step := range []struct {
		name     string
		id       int64
		epoch    int16
		sequence int32
		offset   int64
		want     *kerr.Error
	}{
		{"the first batch", 1, 0, 0, 0, nil},
		{"the next", 1, 0, 2, 2, nil},
		{"a repeat", 1, 0, 0, 0, nil},
		{"a gap", 1, 0, 6, -1, kerr.OutOfOrderSequenceNumber},
		{"an overlap", 1, 0, 3, -1, kerr.OutOfOrderSequenceNumber},
		{"a new epoch that does not start at 0", 1, 1, 4, -1, kerr.OutOfOrderSequenceNumber},
		{"a new epoch", 1, 1, 0, 4, nil},
		{"the old epoch", 1, 0, 4, -1, kerr.InvalidProducerEpoch},
		{"a stranger that starts anywhere", 2, 0, 1<<31 - 1, 6, nil},
		{"a sequence that has wrapped", 2, 0, 1, 8, nil},
	} {
		result := c.tryProduce(topic, batch("a", "b").From(step.id, step.epoch, step.sequence))
		expectCode(t, step.name, result.ErrorCode, step.want)
		equal(t, step.name+": the offset", result.BaseOffset, step.offset)
	}
}

func offsetsAreFoundByTime(t *testing.T, c *conn, topic string) {
	const maxTimestamp = -3
	equal(t, "the offset of an empty log's latest timestamp", c.lookUp(topic, maxTimestamp).Offset, -1)
	now := time.Now().UnixMilli()
	untrue := batchtest.New(now+100, "c", "d")
	untrue.MaxTimestamp = now // the broker must correct it
	c.produce(topic, batchtest.New(now, "a", "b"))
	c.produce(topic, untrue)
	c.produce(topic, batchtest.New(now+50, "e"))
	for asked, want := range map[int64][2]int64{
		earliest: {0, -1}, latest: {5, -1}, maxTimestamp: {3, now + 101},
		0: {0, now}, now + 1: {1, now + 1}, now + 50: {2, now + 100}, now + 102: {-1, -1},
	} {
		found := c.lookUp(topic, asked)
		equal(t, "the offset and timestamp found", [2]int64{found.Offset, found.Timestamp}, want)
	}
	c.expectLog(topic, "0:a 1:b 2:c 3:d 4:e")
}

func badTopicsAreRefused(t *testing.T, c *conn, topic string) {
	assigned := func(partition int32, replicas ...int32) kmsg.CreateTopicsRequestTopic {
		created := newTopic("x", -1)
		created.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: partition, Replicas: replicas}}
		return created
	}
	for name, test := range map[string]struct {
		topic kmsg.CreateTopicsRequestTopic
		want  *kerr.Error
	}{
		"a name in use":       {newTopic(topic, 1), kerr.TopicAlreadyExists},
		"a path":              {newTopic("../x", 1), kerr.InvalidTopicException},
		"two dots":            {newTopic("..", 1), kerr.InvalidTopicException},
		"no name":             {newTopic("", 1), kerr.InvalidTopicException},
		"a long name":         {newTopic(strings.Repeat("x", 250), 1), kerr.InvalidTopicException},
		"no partitions":       {newTopic("x", 0), kerr.InvalidPartitions},
		"too many partitions": {newTopic("x", 1<<30), kerr.PolicyViolation},
		"an unknown property": {newTopic("x", 1, "retention.msec=1"), kerr.InvalidConfig},
		"a bad value":         {newTopic("x", 1, "retention.ms=soon"), kerr.InvalidConfig},
		"too many copies":     {kmsg.CreateTopicsRequestTopic{Topic: "x", NumPartitions: 1, ReplicationFactor: 2}, kerr.InvalidReplicationFactor},
		"an unknown broker":   {assigned(0, 9), kerr.InvalidReplicaAssignment},
		"a broker twice":      {assigned(0, 1, 1), kerr.InvalidReplicaAssignment},
		"no partition 0":      {assigned(1, 1), kerr.InvalidReplicaAssignment},
	} {
		expectCode(t, name, c.tryCreate(test.topic).ErrorCode, test.want)
	}
	expectCode(t, "a name twice", c.tryCreate(newTopic("x", 1), newTopic("x", 1)).ErrorCode, kerr.InvalidRequest)
	trial := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 10_000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{assigned(0, 1)}}
	expectCode(t, "a trial", c.ask(trial).(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode, nil)
	expectCode(t, "describing it", c.describe("x", false).ErrorCode, kerr.UnknownTopicOrPartition)
	expectCode(t, "deleting it", c.tryDelete("x"), kerr.UnknownTopicOrPartition)
	expectCode(t, "auto-creating a bad name", c.describe("a b", true).ErrorCode, kerr.InvalidTopicException)
}

func partitionsOnlyGrow(t *testing.T, c *conn, topic string) {
	grow := func(name string, count int32) int16 {
		req := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}}
		return c.ask(req).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode
	}
	c.produce(topic, batch("a"))
	expectCode(t, "growing", grow(topic, 3), nil)
	expectCode(t, "staying", grow(topic, 3), kerr.InvalidPartitions)
	expectCode(t, "shrinking", grow(topic, 2), kerr.InvalidPartitions)
	expectCode(t, "an unknown topic", grow("unknown", 2), kerr.UnknownTopicOrPartition)
	eventually(t, "three partitions", func() bool { return len(c.describe(topic, false).Partitions) == 3 })
	c.expectLog(topic, "0:a")
}

func emptyAssignmentIsRefused(t *testing.T, c *conn, topic string) {
	req := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: topic, Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}},
	}}
	expectCode(t, "growing", c.ask(req).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode, kerr.InvalidReplicaAssignment)
}

func onlyBrokersAreDescribed(t *testing.T, c *conn, _ string) {
	for endpointType, want := range []*kerr.Error{kerr.UnsupportedEndpointType, nil, kerr.MismatchedEndpointType, kerr.UnsupportedEndpointType} {
		resp := c.ask(&kmsg.DescribeClusterRequest{Version: 1, EndpointType: int8(endpointType)}).(*kmsg.DescribeClusterResponse)
		expectCode(t, fmt.Sprint("the endpoint type ", endpointType), resp.ErrorCode, want)
	}
}

func futureEpochIsFenced(t *testing.T, c *conn, topic string) {
	fetch, list := fetchRequest(topic, 0), listOffsetsRequest(topic, latest)
	fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = 1, 1
	expectCode(t, "Fetch", fetched(c.ask(fetch)).ErrorCode, kerr.UnknownLeaderEpoch)
	expectCode(t, "ListOffsets", listed(c.ask(list)).ErrorCode, kerr.UnknownLeaderEpoch)
}
