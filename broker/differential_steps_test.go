//go:build interop

package broker_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

// steps lists each as often as it should be drawn.
var steps = []step{
	createStep, createStep, growStep, alterStep, trimStep,
	produceStep, produceStep, produceStep, produceStep, produceStep, produceStep,
	fetchStep, fetchStep, fetchStep, listStep, listStep, epochStep,
	joinStep, syncStep, syncStep, heartbeatStep, leaveStep, commitStep, commitStep, offsetStep, describeStep, forgetStep,
}

// baseTime is recent enough for no retention to act.
var baseTime = time.Now().Add(-time.Hour).UnixMilli()

// code keeps the name of an error one word.
func code(errorCode int16) string {
	if errorCode == 0 {
		return "NONE"
	}
	return kerr.TypedErrorForCode(errorCode).Message
}

func (s *side) topic() string     { return s.prefix + oneOf(s, "a", "a", "a", "b") }
func (s *side) partition() int32  { return oneOf[int32](s, 0, 0, 0, 0, 0, 1, 2, -1) }
func (s *side) knownEpoch() int32 { return oneOf[int32](s, -1, -1, -1, 0, 0, 1) }

// awaitPartition lets Apache Kafka, which answers before it serves, catch up.
func (s *side) awaitPartition(topic string, last int32) {
	s.producers += 2
	for index := range last + 1 {
		req := listOffsetsRequest(topic, latest)
		req.Topics[0].Partitions[0].Partition = index
		eventually(s.t, "a leader", func() bool { return listed(s.ask(req)).ErrorCode == 0 })
	}
}

func createStep(s *side) (string, string) {
	topic := newTopic(s.topic()+oneOf(s, "", "", "", "", "/"), oneOf[int32](s, 1, 1, 2, 0, -2),
		oneOf(s, "max.message.bytes=500", "max.message.bytes=500", "cleanup.policy=compact", "segment.ms=0", "no.such.name=1"))
	topic.ReplicationFactor = oneOf[int16](s, 1, 1, -1, -1, 0, 2)
	result := s.tryCreate(topic)
	if result.ErrorCode == 0 {
		s.awaitPartition(topic.Topic, topic.NumPartitions-1)
	}
	return fmt.Sprint("CreateTopics ", topic.Topic, " ", topic.NumPartitions, topic.ReplicationFactor, " ", topic.Configs[0].Name),
		fmt.Sprint(code(result.ErrorCode), " ", result.NumPartitions, result.ReplicationFactor)
}

func growStep(s *side) (string, string) {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: s.topic(), Count: oneOf[int32](s, -1, 1, 2, 3)}
	req := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{topic}}
	result := s.ask(req).(*kmsg.CreatePartitionsResponse).Topics[0]
	if result.ErrorCode == 0 {
		s.awaitPartition(topic.Topic, topic.Count-1)
	}
	return fmt.Sprint("CreatePartitions ", topic.Topic, " ", topic.Count), code(result.ErrorCode)
}

// alterStep leaves alone the values that other steps depend on, since Apache Kafka applies them late.
func alterStep(s *side) (string, string) {
	topic := s.topic()
	edit := oneOf(s, "retention.bytes=1000000", "-retention.bytes", "retention.bytes=many", "retention.bytes+=1", "retention.bytes", "no.such.name=1", "cleanup.policy+=shred", "min.insync.replicas=0")
	if s.describe(topic, false).ErrorCode != 0 {
		edit = "-retention.bytes" // a known difference: which of two faults is named
	}
	return fmt.Sprint("IncrementalAlterConfigs ", topic, " ", edit), code(s.tryAlter(ofTopic(topic), edit).ErrorCode)
}

func trimStep(s *side) (string, string) {
	topic, offset := s.topic(), s.Int64N(7)-2
	result := s.tryDeleteBefore(topic, offset)
	s.trimmed[topic] = s.trimmed[topic] || result.LowWatermark > 0
	return fmt.Sprint("DeleteRecords ", topic, " ", offset), fmt.Sprint(code(result.ErrorCode), " ", result.LowWatermark)
}

func produceStep(s *side) (string, string) {
	b := batchtest.New(baseTime+s.Int64N(1000), []string{fmt.Sprint(s.IntN(100)), "x"}[:1+s.IntN(2)]...)
	if s.IntN(2) == 0 {
		b = b.From(s.producers+s.Int64N(2), oneOf[int16](s, 0, 0, 0, 1), s.Int32N(4))
	}
	flaw := oneOf(s, "", "", "", "", "", "", "", "", "", "", "crc", "size", "count", "acks")
	switch flaw {
	case "size":
		b = batchtest.New(baseTime, strings.Repeat("x", 600))
	case "count":
		b.NumRecords++
	}
	req := produceRequest(s.topic(), b.Bytes())
	part := &req.Topics[0].Partitions[0]
	req.Version, req.Acks, part.Partition = oneOf[int16](s, 3, 7, 9), oneOf[int16](s, -1, -1, 1), s.partition()
	switch flaw {
	case "crc":
		part.Records[len(part.Records)-1] ^= 1
	case "acks":
		req.Acks = 5
	}
	result := produced(s.ask(req))
	if result.ErrorCode == 0 { // acks=1 is answered before the record is visible
		list := listOffsetsRequest(req.Topics[0].Topic, latest)
		list.Topics[0].Partitions[0].Partition = part.Partition
		eventually(s.t, "the record", func() bool { return listed(s.ask(list)).Offset > result.BaseOffset })
	}
	return fmt.Sprint("Produce ", req.Topics[0].Topic, " ", part.Partition, req.Version, b.ProducerID, b.ProducerEpoch, b.FirstSequence, b.NumRecords, " ", flaw),
		fmt.Sprint(code(result.ErrorCode), " ", result.BaseOffset)
}

func fetchStep(s *side) (string, string) {
	req := fetchRequest(s.topic(), s.Int64N(8)-1)
	part := &req.Topics[0].Partitions[0]
	req.Version, req.IsolationLevel, part.Partition, part.CurrentLeaderEpoch = oneOf[int16](s, 4, 11, 12), int8(s.IntN(2)), s.partition(), s.knownEpoch()
	part.PartitionMaxBytes = oneOf[int32](s, 1<<20, 1<<20, 1)
	result := fetched(s.ask(req))
	answer := code(result.ErrorCode)
	if result.ErrorCode == 0 {
		text, _ := s.decode(result)
		answer += fmt.Sprint(" ", result.HighWatermark, result.LastStableOffset, result.LogStartOffset, " ", text)
	}
	return fmt.Sprint("Fetch ", req.Topics[0].Topic, " ", part.Partition, part.FetchOffset, part.CurrentLeaderEpoch, part.PartitionMaxBytes, req.Version), answer
}

func listStep(s *side) (string, string) {
	req := listOffsetsRequest(s.topic(), oneOf(s, earliest, latest, -3, 0, baseTime+s.Int64N(1100), baseTime+s.Int64N(1100)))
	part := &req.Topics[0].Partitions[0]
	req.Version, part.Partition, part.CurrentLeaderEpoch = oneOf[int16](s, 1, 4, 7, 7), s.partition(), s.knownEpoch()
	if part.Timestamp == -3 && s.trimmed[req.Topics[0].Topic] {
		part.Timestamp = latest // a known difference: Apache Kafka may name a deleted record
	}
	result := listed(s.ask(req))
	return fmt.Sprint("ListOffsets ", req.Topics[0].Topic, " ", part.Partition, part.Timestamp, part.CurrentLeaderEpoch, req.Version),
		fmt.Sprint(code(result.ErrorCode), " ", result.Offset, result.Timestamp, result.LeaderEpoch)
}

func epochStep(s *side) (string, string) {
	part := kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: s.partition(), CurrentLeaderEpoch: s.knownEpoch(), LeaderEpoch: s.Int32N(3) - 1}
	topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: s.topic(), Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{part}}
	req := &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{topic}}
	result := s.ask(req).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
	return fmt.Sprint("OffsetForLeaderEpoch ", topic.Topic, " ", part.Partition, part.CurrentLeaderEpoch, part.LeaderEpoch),
		fmt.Sprint(code(result.ErrorCode), " ", result.LeaderEpoch, result.EndOffset)
}

// caller is a group's one member, or now and then somebody who claims to be. With no second member, no
// request waits.
func (s *side) caller() (m member, who string) {
	switch m, who = *oneOf(s, s.members...), oneOf(s, "itself", "itself", "itself", "itself", "stale", "stranger", "outsider"); who {
	case "stale":
		m.generation--
	case "stranger":
		m.id = "stranger"
	case "outsider":
		m.id, m.generation = "", -1
	}
	return m, fmt.Sprint(m.group, " ", who, " ", m.generation)
}

func joinStep(s *side) (string, string) {
	m := oneOf(s, s.members...)
	req := m.joinRequest(oneOf(s, "range", "range", "sticky"))
	req.Version, req.SessionTimeoutMillis = oneOf[int16](s, 2, 5, 9), oneOf[int32](s, 60_000, 60_000, 60_000, 60_000, 0)
	result := m.ask(req).(*kmsg.JoinGroupResponse)
	switch result.ErrorCode {
	case 0:
		m.id, m.generation, m.protocol = result.MemberID, result.Generation, result.Protocol
	case kerr.MemberIDRequired.Code:
		m.id = result.MemberID
	case kerr.UnknownMemberID.Code:
		m.id = ""
	}
	if result.ErrorCode == 0 || result.ErrorCode == kerr.MemberIDRequired.Code {
		// Apache Kafka answers the join that makes a group before it shows that group.
		eventually(s.t, "the group", func() bool { return m.describeGroup().State != "Dead" })
	}
	return fmt.Sprint("JoinGroup ", m.group, " ", req.Protocols[0].Name, " ", req.Version, req.SessionTimeoutMillis, req.MemberID != ""),
		fmt.Sprint(code(result.ErrorCode), " ", result.Generation, len(result.Members))
}

func syncStep(s *side) (string, string) {
	m, who := s.caller()
	req := m.syncRequest(&m)
	req.Version = oneOf[int16](s, 1, 3, 5)
	result := m.ask(req).(*kmsg.SyncGroupResponse)
	return fmt.Sprint("SyncGroup ", who, " ", req.Version), fmt.Sprintf("%v %x", code(result.ErrorCode), result.MemberAssignment)
}

func heartbeatStep(s *side) (string, string) {
	m, who := s.caller()
	return "Heartbeat " + who, code(m.heartbeat())
}

func leaveStep(s *side) (string, string) {
	m, who := s.caller()
	return "LeaveGroup " + who, code(m.leave())
}

func commitStep(s *side) (string, string) {
	m, who := s.caller()
	req := m.commitRequest(s.Int64N(10) - 1)
	req.Version, req.Topics[0].Partitions[0].Partition = oneOf[int16](s, 2, 6, 8), s.partition()
	return fmt.Sprint("OffsetCommit ", who, " ", req.Version, req.Topics[0].Partitions[0].Partition), code(committed(m.ask(req)))
}

func offsetStep(s *side) (string, string) {
	m := oneOf(s, s.members...)
	return "OffsetFetch " + m.group, "NONE " + m.offset()
}

func describeStep(s *side) (string, string) {
	m := oneOf(s, s.members...)
	result := m.describeGroup()
	return "DescribeGroups " + m.group, fmt.Sprint(code(result.ErrorCode), " ", result.State, " ", result.ProtocolType, " ", result.Protocol, " ", len(result.Members))
}

func forgetStep(s *side) (string, string) {
	m := oneOf(s, s.members...)
	if s.IntN(2) == 0 {
		return "DeleteGroups " + m.group, code(m.deleteGroup())
	}
	return "OffsetDelete " + m.group, code(m.deleteOffset())
}
