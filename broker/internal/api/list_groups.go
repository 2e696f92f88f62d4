package api

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// listGroups names the groups that this broker coordinates. From version 4 it can filter by state.
func (s *session) listGroups(req *kmsg.ListGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrListGroupsResponse()
	all, err := s.Groups.List()
	resp.ErrorCode = refusal.Code(err)
	if !s.allowed(toDescribe, theCluster) {
		all = slices.DeleteFunc(all, func(g kmsg.ListGroupsResponseGroup) bool { return !s.allowed(toDescribe, theGroup(g.Group)) })
	}
	for _, g := range all {
		if len(req.StatesFilter) == 0 || slices.ContainsFunc(req.StatesFilter, func(state string) bool { return strings.EqualFold(strings.TrimSpace(state), g.GroupState) }) {
			resp.Groups = append(resp.Groups, g)
		}
	}
	return resp
}
