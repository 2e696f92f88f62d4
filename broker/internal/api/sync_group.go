package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/server"
)

// syncGroup holds its connection until the leader's assignment is replicated.
func (s *session) syncGroup(r request) (server.Call, error) {
	req, err := decode[*kmsg.SyncGroupRequest](r)
	return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
		if err := s.need(toRead, theGroup(req.Group)); err != nil {
			return r.reply(&kmsg.SyncGroupResponse{ErrorCode: refusal.Code(err)}), nil
		}
		return r.reply(s.Groups.Sync(ctx, req)), nil
	}}, err
}
