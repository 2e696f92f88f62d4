package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

const firstManyMembersLeave = 3

// leaveGroup removes one member or, from version 3, many.
func (s *session) leaveGroup(req *kmsg.LeaveGroupRequest) kmsg.Response {
	if req.Version < firstManyMembersLeave {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	resp := kmsg.NewPtrLeaveGroupResponse()
	if resp.ErrorCode = refusal.Code(s.need(toRead, theGroup(req.Group))); resp.ErrorCode != 0 {
		return resp
	}
	results, err := s.Groups.Leave(req.Group, req.Members)
	if err == nil && req.Version < firstManyMembersLeave {
		err = results[0]
	}
	if resp.ErrorCode = refusal.Code(err); err == nil {
		for i, m := range req.Members {
			resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: refusal.Code(results[i])})
		}
	}
	return resp
}
