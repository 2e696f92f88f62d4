package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// offsetForLeaderEpoch says where a leader epoch ended. After each election
// consumers ask, to learn whether what they have read is still in the log.
func (s *session) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			source, err := s.replicaFor(toDescribe, t.Topic, p.Partition)
			if err == nil {
				out.LeaderEpoch, out.EndOffset, err = source.EpochEnd(p.LeaderEpoch, p.CurrentLeaderEpoch)
			}
			out.Partition, out.ErrorCode = p.Partition, refusal.Code(err)
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
