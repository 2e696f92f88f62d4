package api

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/txn"
)

// Java's clients before this version may take COORDINATOR_LOAD_IN_PROGRESS for fatal.
const firstLoadingTxnCommit = 2

// txnOffsetCommit is offsetCommit for offsets that take effect with their transaction. From version 3
// it may name a member, and is then fenced by the group's generation.
func (s *session) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	image, nowMs, offsets := s.Controller.Image(), time.Now().UnixMilli(), coordinator.Offsets{}
	var accepted []*int16
	denied := s.needTransactionalCommit(req.TransactionalID, req.Group)
	for _, t := range req.Topics {
		outs := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			plain := kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
			offset, err := s.offsetOf(image, t.Topic, plain, nowMs)
			err = cmp.Or(denied, err)
			if outs[i].Partition, outs[i].ErrorCode = p.Partition, refusal.Code(err); err == nil {
				offsets[partition.Name{Topic: t.Topic, Index: p.Partition}], accepted = offset, append(accepted, &outs[i].ErrorCode)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, Partitions: outs})
	}
	if len(accepted) > 0 {
		err := s.commitPending(req, offsets)
		for _, code := range accepted {
			*code = pendingCode(err, req.Version)
		}
	}
	return resp
}

func pendingCode(err error, version int16) int16 {
	if version < firstLoadingTxnCommit && errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return kerr.CoordinatorNotAvailable.Code
	}
	return refusal.Code(err)
}

func (s *session) commitPending(req *kmsg.TxnOffsetCommitRequest, offsets coordinator.Offsets) error {
	verify := func(name partition.Name) (int32, error) {
		coordinatorEpoch, errs := s.verify(req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, []partition.Name{name})
		return coordinatorEpoch, errs[0]
	}
	return s.Groups.CommitIn(coordinator.Transaction{ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, Verify: verify},
		req.Group, group.Caller{MemberID: req.MemberID, InstanceID: req.InstanceID, Generation: req.Generation}, offsets)
}
