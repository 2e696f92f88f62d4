package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// offsetDelete removes a group's offsets for topics that it does not consume now.
func (s *session) offsetDelete(req *kmsg.OffsetDeleteRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetDeleteResponse()
	if resp.ErrorCode = refusal.Code(s.need(toDelete, theGroup(req.Group))); resp.ErrorCode != 0 {
		return resp
	}
	var keys []partition.Name
	denied := map[string]error{}
	for _, t := range req.Topics {
		if denied[t.Topic] = s.need(toRead, theTopic(t.Topic)); denied[t.Topic] == nil {
			for _, p := range t.Partitions {
				keys = append(keys, partition.Name{Topic: t.Topic, Index: p.Partition})
			}
		}
	}
	subscribed, err := s.Groups.DeleteOffsets(req.Group, keys)
	if resp.ErrorCode = refusal.Code(err); err != nil {
		return resp
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			_, _, err := s.Controller.Image().FindPartition(t.Topic, p.Partition)
			if err = cmp.Or(denied[t.Topic], err); err == nil && subscribed[t.Topic] {
				err = kerr.GroupSubscribedToTopic
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
