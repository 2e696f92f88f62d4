package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// deleteGroups removes groups without members, and their offsets.
func (s *session) deleteGroups(req *kmsg.DeleteGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	eachOnce(req.Groups, func(name string) string { return name }, func(name string, _ error) {
		err := s.need(toDelete, theGroup(name))
		if err == nil {
			err = s.Groups.Delete(name)
		}
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: refusal.Code(err)})
	})
	return resp
}
