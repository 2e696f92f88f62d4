package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// describeGroups shows a group that does not exist as Dead, with no error. A name that is repeated
// is answered once.
func (s *session) describeGroups(req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	eachOnce(req.Groups, func(name string) string { return name }, func(name string, _ error) {
		out := kmsg.NewDescribeGroupsResponseGroup()
		out.Group = name
		err := s.need(toDescribe, theGroup(name))
		if err == nil {
			err = s.Groups.Describe(name, &out)
		}
		if out.ErrorCode = refusal.Code(err); err == nil && req.IncludeAuthorizedOperations {
			out.AuthorizedOperations = s.rightsOn(theGroup(name))
		}
		resp.Groups = append(resp.Groups, out)
	})
	return resp
}
