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
func (s *session) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.Response {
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

func (s *session) coordinatorOf(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	b, err := s.brokerFor(kind, key)
	on, listens := s.addressOf(b)
	if err == nil && !listens {
		err = refusal.New(kerr.CoordinatorNotAvailable, "broker %d has no listener %q", b.ID, s.listener)
	}
	if err != nil {
		b.ID, on = -1, metadata.Address{Port: -1}
	}
	out := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: b.ID, Host: on.Host, Port: on.Port}
	out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
	return out
}

func (s *session) brokerFor(kind int8, key string) (metadata.Broker, error) {
	find, what := s.Groups.Find, theGroup(key)
	if kind == transactionCoordinator {
		find, what = s.Transactions.Find, theTransaction(key)
	} else if kind != groupCoordinator {
		return metadata.Broker{}, refusal.New(kerr.InvalidRequest, "this broker has no coordinators of type %d", kind)
	}
	if err := s.need(toDescribe, what); err != nil {
		return metadata.Broker{}, err
	}
	return find(key)
}
