package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/txn"
)

const firstFencedInit = 4

// initProducerID gives an idempotent producer a new id, at epoch 0, whatever id it had before. A
// transactional one gets the next epoch of its transactional id. From version 3 it may name the epoch
// that it has, and is then refused if another producer has taken over.
func (s *session) initProducerID(ctx context.Context, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	p, err := s.grantProducer(ctx, req)
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = p.ID, p.Epoch, transactionCode(err, req.Version >= firstFencedInit)
	return resp
}

func (s *session) grantProducer(ctx context.Context, req *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	if err := s.needProducer(req.TransactionalID); err != nil {
		return txn.Nobody, err
	}
	if req.TransactionalID != nil {
		if (req.ProducerID == txn.Nobody.ID) != (req.ProducerEpoch == txn.Nobody.Epoch) {
			return txn.Nobody, kerr.InvalidRequest
		}
		current := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
		return s.Transactions.Init(ctx, *req.TransactionalID, txn.Claim{Current: current, TimeoutMs: req.TransactionTimeoutMillis})
	}
	id, err := s.Controller.NewProducerID()
	if err != nil {
		s.Logger.Error("cannot reserve producer ids", "error", err)
		return txn.Nobody, kerr.CoordinatorLoadInProgress // the one that every client retries here
	}
	return txn.Producer{ID: id}, nil
}

// needProducer gives an idempotent producer an id if it may write to any topic, as Kafka does from 2.8.
func (s *session) needProducer(transactionalID *string) error {
	switch {
	case transactionalID != nil:
		return s.need(toWrite, theTransaction(*transactionalID))
	case s.policy != nil && s.policy.AllowsSome(s.Controller.Image().ACLs, s.caller, toWrite, kmsg.ACLResourceTypeTopic):
		return nil
	}
	return s.need(toWriteOnce, theCluster)
}
