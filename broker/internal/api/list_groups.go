package api

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// listGroups names the groups that this broker coordinates. From version 4 it can filter by state.
func (s *Service) listGroups(req *kmsg.ListGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrListGroupsResponse()
	all, err := s.Groups.List()
	resp.ErrorCode = refusal.Code(err)
	for _, g := range all {
		if len(req.StatesFilter) == 0 || slices.ContainsFunc(req.StatesFilter, func(state string) bool { return strings.EqualFold(strings.TrimSpace(state), g.GroupState) }) {
			resp.Groups = append(resp.Groups, g)
		}
	}
	return resp
}
