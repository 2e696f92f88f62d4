package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// listPartitionReassignments shows the moves under way among the partitions asked for. Null asks for all.
func (s *session) listPartitionReassignments(req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	if err := s.need(toDescribe, theCluster); err != nil {
		resp.ErrorCode, resp.ErrorMessage = refusal.Describe(err)
		return resp
	}
	image, topics := s.Controller.Image(), req.Topics
	if topics == nil {
		for _, topic := range image.SortedTopics() {
			topics = append(topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: topic.Name, Partitions: allIndexes(topic)})
		}
	}
	for _, t := range topics {
		out := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			if _, p, err := image.FindPartition(t.Topic, index); err == nil && p.Move != nil {
				out.Partitions = append(out.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index, Replicas: p.Replicas, AddingReplicas: p.Adding(), RemovingReplicas: p.Removing(),
				})
			}
		}
		if out.Partitions != nil {
			resp.Topics = append(resp.Topics, out)
		}
	}
	return resp
}
