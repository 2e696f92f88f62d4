package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// unregisterBroker takes a broker out of the cluster for good, and out of Raft. Unlike Kafka's, it
// refuses one that is still a replica of something.
func (s *session) unregisterBroker(req *kmsg.UnregisterBrokerRequest) kmsg.Response {
	resp := kmsg.NewPtrUnregisterBrokerResponse()
	err := s.need(toAlter, theCluster)
	if err == nil {
		_, err = s.change(metadata.Command{RemoveBroker: &metadata.RemoveBroker{ID: req.BrokerID}}, false)
	}
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(err)
	return resp
}
