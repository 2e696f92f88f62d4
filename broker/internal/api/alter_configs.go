package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// alterConfigs replaces all the properties that are set for each resource: one that it leaves out
// goes back to its default.
func (s *session) alterConfigs(req *kmsg.AlterConfigsRequest) kmsg.Response {
	changes := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		changes[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, replace: true}
		for _, c := range r.Configs {
			changes[i].edits = append(changes[i].edits, edit{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	s.alterEach(changes, req.ValidateOnly, func(r resource, err error) {
		out := kmsg.AlterConfigsResponseResource{ResourceType: r.kind, ResourceName: r.name}
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		resp.Resources = append(resp.Resources, out)
	})
	return resp
}
