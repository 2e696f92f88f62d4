package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

// findCoordinator names the leader of a group's partition of the offsets topic, or of a transactional id's
// of the state topic. The first request creates the topic. From version 4 it takes many keys.
func (s *Service) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.Response {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	if req.Version < 4 {
		found := s.coordinatorOf(req.CoordinatorType, req.CoordinatorKey)
		resp.NodeID, resp.Host, resp.Port, resp.ErrorCode, resp.ErrorMessage = found.NodeID, found.Host, found.Port, found.ErrorCode, found.ErrorMessage
	}
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, s.coordinatorOf(req.CoordinatorType, key))
	}
	return resp
}

func (s *Service) coordinatorOf(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	var b metadata.Broker
	var err error
	switch kind {
	case groupCoordinator:
		b, err = s.Groups.Find(key)
	case transactionCoordinator:
		b, err = s.Transactions.Find(key)
	default:
		err = refusal.New(kerr.InvalidRequest, "this broker has no coordinators of type %d", kind)
	}
	if err != nil {
		b.ID, b.Port = -1, -1
	}
	out := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: b.ID, Host: b.Host, Port: b.Port}
	out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
	return out
}
