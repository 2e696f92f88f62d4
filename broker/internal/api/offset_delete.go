package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// offsetDelete removes a group's offsets for topics that it does not consume now.
func (s *Service) offsetDelete(req *kmsg.OffsetDeleteRequest) kmsg.Response {
	var keys []partition.Name
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			keys = append(keys, partition.Name{Topic: t.Topic, Index: p.Partition})
		}
	}
	resp := kmsg.NewPtrOffsetDeleteResponse()
	subscribed, err := s.Groups.DeleteOffsets(req.Group, keys)
	if resp.ErrorCode = refusal.Code(err); err != nil {
		return resp
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			_, _, err := s.Controller.Image().FindPartition(t.Topic, p.Partition)
			if err == nil && subscribed[t.Topic] {
				err = kerr.GroupSubscribedToTopic
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
