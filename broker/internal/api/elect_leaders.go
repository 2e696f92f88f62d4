package api

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

// electLeaders holds preferred or unclean elections. Null asks for every partition, and the reply
// then leaves out those that need none.
func (s *session) electLeaders(req *kmsg.ElectLeadersRequest) kmsg.Response {
	resp := kmsg.NewPtrElectLeadersResponse()
	if err := s.need(toAlter, theCluster); err != nil {
		return refuseElections(req, err)
	}
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	before, topics := s.Controller.Image(), req.Topics
	if topics == nil {
		for _, topic := range before.SortedTopics() {
			topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: allIndexes(topic)})
		}
	}
	command := &metadata.ElectLeaders{Unclean: req.ElectionType == uncleanElection}
	check := func(image *metadata.Image, topic string, index int32) (metadata.PartitionID, error) {
		id, p, err := image.FindPartition(topic, index)
		if err != nil {
			return id, err
		}
		return id, image.CheckElection(p, command.Unclean)
	}
	for _, t := range topics {
		for _, index := range t.Partitions {
			if id, err := check(before, t.Topic, index); err == nil {
				command.Partitions = append(command.Partitions, id)
			}
		}
	}
	after, failure := before, error(nil)
	if len(command.Partitions) > 0 {
		after, failure = s.change(metadata.Command{ElectLeaders: command}, false)
	}
	for _, t := range topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			_, err := check(before, t.Topic, index)
			if _, now := check(after, t.Topic, index); err == nil && !errors.Is(now, kerr.ElectionNotNeeded) {
				err = cmp.Or(failure, now)
			}
			if req.Topics != nil || !errors.Is(err, kerr.ElectionNotNeeded) {
				out := kmsg.ElectLeadersResponseTopicPartition{Partition: index}
				out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
				topic.Partitions = append(topic.Partitions, out)
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// refuseElections tells each partition too, since version 0 has no other place for an error.
func refuseElections(req *kmsg.ElectLeadersRequest, err error) kmsg.Response {
	resp := kmsg.NewPtrElectLeadersResponse()
	resp.ErrorCode = refusal.Code(err)
	for _, t := range req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: resp.ErrorCode})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func allIndexes(topic *metadata.Topic) []int32 {
	indexes := make([]int32, len(topic.Partitions))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}
