package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/txn"
)

// addOffsetsToTxn adds a group's partition of the offsets topic to a transaction.
func (s *session) addOffsetsToTxn(ctx context.Context, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrAddOffsetsToTxnResponse()
	var name partition.Name
	err := s.needTransactionalCommit(req.TransactionalID, req.Group)
	if err == nil {
		name, err = s.Groups.PartitionOf(req.Group)
	}
	if err == nil {
		err = s.Transactions.Add(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, []partition.Name{name})
	}
	resp.ErrorCode = transactionCode(err, req.Version >= firstFencedChange)
	return resp
}

func (s *session) needTransactionalCommit(transactionalID, group string) error {
	if err := s.need(toWrite, theTransaction(transactionalID)); err != nil {
		return err
	}
	return s.need(toRead, theGroup(group))
}
