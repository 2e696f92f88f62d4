package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// initProducerID gives an idempotent producer a new id, at epoch 0, whatever id it had before.
func (s *Service) initProducerID(req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	if req.TransactionalID != nil {
		resp.ErrorCode = kerr.CoordinatorNotAvailable.Code
		return resp
	}
	id, err := s.Controller.NewProducerID()
	if err != nil {
		s.Logger.Error("cannot reserve producer ids", "error", err)
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // the one that every client retries here
		return resp
	}
	resp.ProducerID, resp.ProducerEpoch = id, 0
	return resp
}
