package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/txn"
)

// verifyTimeout bounds how long a connection's later requests wait behind the check of a transaction.
const verifyTimeout = 5 * time.Second

// confirmPermits asks the coordinator once for all the batches that begin a transaction in their partitions.
func (s *session) confirmPermits(transactionalID *string, all []produced) {
	var asked []*produced
	var names []partition.Name
	var first txn.Producer
	for i := range all {
		p := &all[i]
		if p.err != nil || !p.batch.IsTransactional() {
			continue
		}
		switch w := (txn.Producer{ID: p.batch.ProducerID(), Epoch: p.batch.ProducerEpoch()}); {
		case transactionalID == nil:
			p.err = refusal.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, but the request names no transactional id")
		case len(asked) > 0 && w != first:
			p.err = refusal.New(kerr.InvalidRecord, "the request's transactional batches are of more than one producer id or epoch")
		default:
			if p.permit, p.err = p.target.Permit(w.ID, w.Epoch); p.err == nil && p.permit.Unconfirmed {
				first, asked, names = w, append(asked, p), append(names, p.name)
			}
		}
	}
	if len(asked) == 0 {
		return
	}
	coordinatorEpoch, errs := s.verify(*transactionalID, first, names)
	for i, p := range asked {
		if p.err = errs[i]; p.err == nil {
			p.permit.Confirm(coordinatorEpoch)
		}
	}
}

// verify returns only errors that a producer expects of a partition.
func (s *session) verify(transactionalID string, w txn.Producer, names []partition.Name) (int32, []error) {
	ctx, cancel := context.WithTimeout(context.Background(), verifyTimeout)
	defer cancel()
	coordinatorEpoch, errs := s.Transactions.Verify(ctx, transactionalID, w, names)
	for i, err := range errs {
		switch {
		case err == nil, errors.Is(err, kerr.InvalidProducerIDMapping):
		case errors.Is(err, kerr.InvalidTxnState):
			errs[i] = refusal.New(kerr.InvalidTxnState, "the partition was not added to the transaction, or that has ended")
		case errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.ProducerFenced):
			errs[i] = refusal.New(kerr.InvalidProducerEpoch, "epoch %d of producer %d is over", w.Epoch, w.ID)
		default: // as in Kafka: every client retries this one
			errs[i] = refusal.New(kerr.NotEnoughReplicas, "cannot check the transaction with its coordinator: %v", err)
		}
	}
	return coordinatorEpoch, errs
}
