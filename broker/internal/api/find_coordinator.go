package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

var errNoCoordinator = refusal.New(kerr.CoordinatorNotAvailable, "this broker has neither consumer groups nor transactions; assign partitions by hand")

// findCoordinator says that there is none. It is served because librdkafka compresses with LZ4 only
// for a broker that lists it, and Java's console consumer asks even when it is given a partition.
func (s *Service) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.Response {
	s.toldOfNoCoordinator.Do(func() {
		s.Logger.Warn("a client asks for a coordinator; one that joins a group or uses transactions will wait for ever", "reason", errNoCoordinator)
	})
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.NodeID, resp.Port = -1, -1
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(errNoCoordinator)
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage,
		})
	}
	return resp
}
