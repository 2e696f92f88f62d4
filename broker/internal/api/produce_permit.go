package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// verifyTimeout bounds how long a connection's later requests wait behind the check of a transaction.
const verifyTimeout = 5 * time.Second

// Verifier asks a transaction's coordinator whether partitions are part of it, and it is still going on.
// It returns the coordinator's epoch, and for each partition nil or the reason why not.
type Verifier func(ctx context.Context, transactionalID string, producerID int64, epoch int16, partitions []partition.Name) (coordinatorEpoch int32, errs []error)

// writer is a producer in one epoch.
type writer struct {
	id    int64
	epoch int16
}

// confirmPermits asks the coordinator once for all the batches that begin a transaction in their partitions.
func (s *Service) confirmPermits(transactionalID *string, all []produced) {
	var asked []*produced
	var names []partition.Name
	var first writer
	for i := range all {
		p := &all[i]
		if p.err != nil || !p.batch.IsTransactional() {
			continue
		}
		switch w := (writer{p.batch.ProducerID(), p.batch.ProducerEpoch()}); {
		case transactionalID == nil:
			p.err = refusal.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, but the request names no transactional id")
		case len(asked) > 0 && w != first:
			p.err = refusal.New(kerr.InvalidRecord, "the request's transactional batches are of more than one producer id or epoch")
		default:
			if p.permit, p.err = p.target.Permit(w.id, w.epoch); p.err == nil && p.permit.Unconfirmed {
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
func (s *Service) verify(transactionalID string, w writer, names []partition.Name) (int32, []error) {
	ctx, cancel := context.WithTimeout(context.Background(), verifyTimeout)
	defer cancel()
	coordinatorEpoch, errs := s.VerifyTransaction(ctx, transactionalID, w.id, w.epoch, names)
	for i, err := range errs {
		switch {
		case err == nil, errors.Is(err, kerr.InvalidProducerIDMapping):
		case errors.Is(err, kerr.InvalidTxnState):
			errs[i] = refusal.New(kerr.InvalidTxnState, "the partition was not added to the transaction, or that has ended")
		case errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.ProducerFenced):
			errs[i] = refusal.New(kerr.InvalidProducerEpoch, "epoch %d of producer %d is over", w.epoch, w.id)
		default: // as in Kafka: every client retries this one
			errs[i] = refusal.New(kerr.NotEnoughReplicas, "cannot check the transaction with its coordinator: %v", err)
		}
	}
	return coordinatorEpoch, errs
}
