package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// alterPartitionReassignments answers when the moves have begun. Null replicas cancel one.
func (s *session) alterPartitionReassignments(req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.Version == 0 || req.AllowReplicationFactorChange
	if err := s.need(toAlter, theCluster); err != nil {
		resp.ErrorCode, resp.ErrorMessage = refusal.Describe(err)
		return resp
	}
	image, command := s.Controller.Image(), new(metadata.MoveReplicas)
	var accepted []*kmsg.AlterPartitionAssignmentsResponseTopicPartition
	for _, t := range req.Topics {
		outs := make([]kmsg.AlterPartitionAssignmentsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			id, err := checkMove(image, t.Topic, p, resp.AllowReplicationFactorChange)
			if outs[i].Partition = p.Partition; err == nil {
				command.Moves, accepted = append(command.Moves, metadata.Assignment{Partition: id, Replicas: p.Replicas}), append(accepted, &outs[i])
			}
			outs[i].ErrorCode, outs[i].ErrorMessage = refusal.Describe(err)
		}
		resp.Topics = append(resp.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: outs})
	}
	if len(accepted) > 0 {
		_, err := s.change(metadata.Command{MoveReplicas: command}, false)
		for _, out := range accepted {
			out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		}
	}
	return resp
}

func checkMove(image *metadata.Image, topic string, asked kmsg.AlterPartitionAssignmentsRequestTopicPartition, mayResize bool) (metadata.PartitionID, error) {
	id, p, err := image.FindPartition(topic, asked.Partition)
	switch {
	case err != nil:
		return id, err
	case !mayResize && asked.Replicas != nil && len(asked.Replicas) != p.Copies():
		return id, refusal.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d", p.Copies(), len(asked.Replicas))
	}
	return id, image.CheckMove(p, asked.Replicas)
}
