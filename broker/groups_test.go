package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/durable"
)

const offsetsTopic = "__consumer_offsets"

func TestGroupsAndOffsetsOutliveARestartAndDeletedOnesStayDeleted(t *testing.T) {
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t)
		r.create("t")
		kept, deleted := r.newMember("kept", "t").settle(), r.newMember("deleted", "t").settle()
		kept.commit(50)
		deleted.commit(7)
		deleted.leave()
		expectCode(t, "the deletion", deleted.deleteGroup(), nil)

		r = startWith(t, stop(r))
		kept.connect(r.conn)
		deleted.connect(r.conn)
		expectCode(t, "a member's heartbeat", kept.heartbeat(), nil)
		kept.expectShare(kept.ask(kept.syncRequest()), 0)
		equal(t, "its offset", kept.offset(), "50 3 note")
		equal(t, "the deleted group", deleted.offset()+deleted.describeGroup().State, noOffset+"Dead")
	})
}

func TestAGroupGoesOnAtItsNextCoordinator(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	m := c.any().newMember("g", "t").settle()
	for offset := range int64(3) {
		expectCode(t, "the commit", m.commit(offset), nil)
		coordinator := c.any().findCoordinator("g").NodeID
		for id, r := range c.running {
			if other := (member{conn: r.conn, group: "g", topic: "t"}); id != coordinator {
				expectCode(t, "another broker's answer", other.fetchOffsets().ErrorCode, kerr.NotCoordinator)
			}
		}
		c.stop(coordinator)
		m.connect(c.any().conn)
		equal(t, "the offset", m.offset(), fmt.Sprint(offset, " 3 note"))
		expectCode(t, "the heartbeat", m.heartbeat(), nil)
		c.start(coordinator)
		c.awaitOffsetsOn(3)
	}
}

func (c *cluster) awaitOffsetsOn(copies int) {
	c.t.Helper()
	eventually(c.t, "the offsets to be on every broker", func() bool {
		return !slices.ContainsFunc(c.any().describe(offsetsTopic, false).Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) != copies })
	})
}

func TestTheOffsetsGetMoreCopiesAsTheClusterGrows(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 3)
	usedAlone(t, c.configs[1])
	c.start(1)
	m := c.any().newMember("g", "own")
	m.commit(1)
	c.start(all...)
	c.awaitOffsetsOn(3)
	c.stop(1)
	m.connect(c.any().conn)
	equal(t, "the offset", m.offset(), "1 3 note")
}

func TestOffsetsExpireAndTakeTheirGroupAlong(t *testing.T) {
	r := start(t, "offsets.retention.check.interval.ms=1")
	r.create("t")
	kept, brief := r.newMember("kept", "t"), r.newMember("brief", "t")
	kept.commit(1)
	req := brief.commitRequest(1)
	req.Version, req.RetentionTimeMillis = 4, 1
	expectCode(t, "the commit", committed(brief.ask(req)), nil)
	eventually(t, "the group to go", func() bool { return brief.describeGroup().State == "Dead" })
	equal(t, "the other's offset", kept.offset(), "1 3 note")
}

func TestAGroupGoesOnReadingWhenProducesHaveStoppedForWantOfSpace(t *testing.T) {
	r := start(t)
	r.create("t")
	free, _, err := durable.Space(r.config.DataDir)
	must(t, err)
	r.config.MinFreeSpace = new(free + free/2)
	r = r.restart()
	expectCode(t, "a produce", r.tryProduce("t", batch("a")).ErrorCode, kerr.KafkaStorageError)
	expectCode(t, "a member's commit", r.newMember("g", "t").settle().commit(1), nil)
}

func TestSmallGroupRequestsCannotMakeLargeRecordsOrReplies(t *testing.T) {
	r := start(t)
	expectCode(t, "the topic", r.tryCreate(newTopic("t", 300)).ErrorCode, nil)
	m := r.newMember(strings.Repeat("g", 32_000), "t")
	req := m.commitRequest(1)
	for index := range int32(300) {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index})
	}
	expectCode(t, "a commit that repeats a long name", committed(m.ask(req)), kerr.InvalidCommitOffsetSize)
	fetch := &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}, {Group: "g"}}}
	equal(t, "the answers for a repeated group", len(r.ask(fetch).(*kmsg.OffsetFetchResponse).Groups), 1)
}

func TestASilentMemberLosesItsPlace(t *testing.T) {
	r := start(t, "group.min.session.timeout.ms=1")
	m := r.newMember("g", "t")
	req := m.joinRequest()
	req.Version, req.SessionTimeoutMillis = 3, 1
	expectCode(t, "the join", m.ask(req).(*kmsg.JoinGroupResponse).ErrorCode, nil)
	eventually(t, "the group to empty", func() bool { return m.describeGroup().State == "Empty" })
}

func TestABrokerThatStopsAnswersThoseWhoWaitForARebalance(t *testing.T) {
	r := start(t)
	first, second := r.newMember("g", "t").settle(), r.newMember("g", "t")
	second.beginJoin()
	first.awaitRebalance()
	must(t, r.broker.Close())
	expectCode(t, "the join", second.receive(second.joinRequest()).(*kmsg.JoinGroupResponse).ErrorCode, kerr.NotCoordinator)
}

func TestTheOffsetsTopicHoldsKafkasRecordsWhereKafkaWould(t *testing.T) {
	r := start(t)
	r.create("t")
	m := r.newMember("test-consumer-group", "t")
	commit := m.commitRequest(42)
	commit.Version, commit.Topics[0].Partitions[0].Timestamp = 1, 1234
	expectCode(t, "the commit", committed(m.ask(commit)), nil)
	req := fetchRequest(offsetsTopic, 0)
	req.Topics[0].Partitions[0].Partition = 31 // by Java's hash of the group's name
	var stored kmsg.RecordBatch
	var record kmsg.Record
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	must(t, stored.ReadFrom(fetched(r.ask(req)).RecordBatches))
	must(t, record.ReadFrom(stored.Records))
	must(t, key.ReadFrom(record.Key))
	must(t, value.ReadFrom(record.Value))
	equal(t, "the record", fmt.Sprintln(key.Group, key.Topic, value.Offset, value.TopicID == r.describe("t", false).TopicID), "test-consumer-group t 42 true\n")
	equal(t, "the time that version 1 gives", value.CommitTimestamp, 1234)
	expectCode(t, "deleting the topic", r.tryDelete(offsetsTopic), kerr.InvalidRequest)
}
