package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// incrementalAlterConfigs sets and deletes properties, and appends to and subtracts from lists. Each
// resource changes wholly or not at all.
func (s *session) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	changes := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		changes[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, edits: r.Configs}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	s.alterEach(changes, req.ValidateOnly, func(r resource, err error) {
		out := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.kind, ResourceName: r.name}
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		resp.Resources = append(resp.Resources, out)
	})
	return resp
}
