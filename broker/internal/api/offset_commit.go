package api

import (
	"cmp"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// offsetCommit answers when the offsets are on every in-sync replica. Those of partitions that exist
// are stored together or not at all.
func (s *session) offsetCommit(req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetCommitResponse()
	image, nowMs, offsets := s.Controller.Image(), time.Now().UnixMilli(), coordinator.Offsets{}
	var accepted []*int16
	denied := s.need(toRead, theGroup(req.Group))
	for _, t := range req.Topics {
		outs := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			offset, err := s.offsetOf(image, t.Topic, p, nowMs)
			err = cmp.Or(denied, err)
			if req.Version == 1 && p.Timestamp != -1 { // retention counts from it
				offset.CommitTimestamp = p.Timestamp
			}
			if req.Version >= 2 && req.Version <= 4 && req.RetentionTimeMillis >= 0 {
				offset.ExpireTimestamp = nowMs + min(req.RetentionTimeMillis, math.MaxInt64-nowMs)
			}
			if outs[i].Partition, outs[i].ErrorCode = p.Partition, refusal.Code(err); err == nil {
				offsets[partition.Name{Topic: t.Topic, Index: p.Partition}], accepted = offset, append(accepted, &outs[i].ErrorCode)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, Partitions: outs})
	}
	if len(accepted) > 0 {
		err := s.Groups.Commit(req.Group, group.Caller{MemberID: req.MemberID, InstanceID: req.InstanceID, Generation: req.Generation}, offsets)
		for _, code := range accepted {
			*code = refusal.Code(err)
		}
	}
	return resp
}

func (s *session) offsetOf(image *metadata.Image, topic string, p kmsg.OffsetCommitRequestTopicPartition, nowMs int64) (kmsg.OffsetCommitValue, error) {
	id, _, err := image.FindPartition(topic, p.Partition)
	offset := kmsg.OffsetCommitValue{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, CommitTimestamp: nowMs, TopicID: id.Topic}
	if p.Metadata != nil {
		offset.Metadata = *p.Metadata
	}
	if err = cmp.Or(s.need(toRead, theTopic(topic)), err); err == nil && int64(len(offset.Metadata)) > s.Groups.Settings.MaxMetadataBytes {
		err = kerr.OffsetMetadataTooLarge
	}
	return offset, err
}
