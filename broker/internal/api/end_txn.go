package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/txn"
)

// firstFencedChange is the version of AddPartitionsToTxn, AddOffsetsToTxn and EndTxn that knows PRODUCER_FENCED.
const firstFencedChange = 2

// endTxn answers when the outcome is on every in-sync replica. Any connection may send it, and more than once.
func (s *session) endTxn(ctx context.Context, req *kmsg.EndTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrEndTxnResponse()
	err := s.need(toWrite, theTransaction(req.TransactionalID))
	if err == nil {
		err = s.Transactions.End(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Commit)
	}
	resp.ErrorCode = transactionCode(err, req.Version >= firstFencedChange)
	return resp
}

func transactionCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return refusal.Code(err)
}
