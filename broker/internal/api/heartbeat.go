package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// heartbeat keeps a member's session. While the group is being loaded it succeeds, as in Kafka: the
// member gets a whole session afterwards, and old clients know no other way to go on.
func (s *session) heartbeat(req *kmsg.HeartbeatRequest) kmsg.Response {
	resp := kmsg.NewPtrHeartbeatResponse()
	err := s.need(toRead, theGroup(req.Group))
	if err == nil {
		err = s.Groups.Heartbeat(req.Group, group.Caller{MemberID: req.MemberID, InstanceID: req.InstanceID, Generation: req.Generation})
	}
	if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
		resp.ErrorCode = refusal.Code(err)
	}
	return resp
}
