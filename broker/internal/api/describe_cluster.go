package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// The endpoint types.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster lists the brokers that are up and, from version 2 and if asked, the fenced ones.
// Unlike Metadata, it says -1 while there is no controller.
func (s *session) describeCluster(req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.Version > 0 && req.EndpointType != brokerEndpoints {
		resp.ErrorCode, resp.ErrorMessage = refusal.Describe(refuseEndpoints(req.EndpointType))
		return resp
	}
	image := s.Controller.Image()
	resp.ClusterID, resp.ControllerID = image.ClusterID, s.Controller.Leader()
	// Raft names a removed leader until the others have missed it.
	if image.WasRemoved(resp.ControllerID) {
		resp.ControllerID = metadata.NoLeader
	}
	for _, id := range image.BrokerIDs() {
		b := image.Brokers[id]
		if on, listens := s.describeBroker(b); listens && (b.Active() || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: id, Host: on.Host, Port: on.Port, Rack: on.Rack, IsFenced: !b.Active()})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = s.clusterRights()
	}
	return resp
}

func refuseEndpoints(endpointType int8) error {
	if endpointType == controllerEndpoints {
		return refusal.New(kerr.MismatchedEndpointType, "this is a broker's port; controllers have none for clients")
	}
	return refusal.New(kerr.UnsupportedEndpointType, "there is no endpoint type %d", endpointType)
}
