package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
)

// deleteRecords raises the earliest offset of partitions that this broker leads. As in Kafka, the
// reply waits for every live replica, in sync or not.
func (s *session) deleteRecords(r request) (server.Call, error) {
	req, err := decode[*kmsg.DeleteRecordsRequest](r)
	return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, max(time.Duration(req.TimeoutMillis)*time.Millisecond, minFsyncWait))
		defer cancel()
		resp, doubt := kmsg.NewPtrDeleteRecordsResponse(), s.newDoubt()
		resp.Topics = make([]kmsg.DeleteRecordsResponseTopic, len(req.Topics))
		var waits []func()
		for i, t := range req.Topics {
			resp.Topics[i] = kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))}
			for j, p := range t.Partitions {
				deletion, err := s.deleteBefore(t.Topic, p)
				out := &resp.Topics[i].Partitions[j]
				out.Partition, out.LowWatermark, out.ErrorCode = p.Partition, -1, refusal.Code(doubt.confirm(t.Topic, p.Partition, err))
				if err == nil {
					waits = append(waits, func() { out.LowWatermark, out.ErrorCode = deletion.Earliest, refusal.Code(deletion.Await(ctx)) })
				}
			}
		}
		for _, wait := range waits { // the followers have been at work on all of them
			wait()
		}
		return r.reply(resp), nil
	}}, err
}

func (s *session) deleteBefore(topic string, p kmsg.DeleteRecordsRequestTopicPartition) (replica.Deletion, error) {
	target, err := s.replicaFor(toDelete, topic, p.Partition)
	switch {
	case err != nil:
		return replica.Deletion{}, err
	case metadata.IsInternal(topic):
		return replica.Deletion{}, kerr.InvalidTopicException
	}
	if err := s.Controller.Image().RequireProtocol(metadata.GroupsProtocol, "deleting records"); err != nil {
		return replica.Deletion{}, err
	}
	return target.DeleteBefore(p.Offset)
}
