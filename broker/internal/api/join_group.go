package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/server"
)

const firstNullProtocolJoin = 7

// joinGroup holds its connection until the rebalance has a result.
func (s *session) joinGroup(r request) (server.Call, error) {
	req, err := decode[*kmsg.JoinGroupRequest](r)
	return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
		resp := kmsg.NewPtrJoinGroupResponse()
		if resp.ErrorCode = refusal.Code(s.need(toRead, theGroup(req.Group))); resp.ErrorCode == 0 {
			resp = s.Groups.Join(ctx, req, string(r.clientID), "/"+s.caller.Host.String()) // as Java prints an address
		}
		if resp.Protocol == nil && req.Version < firstNullProtocolJoin {
			resp.Protocol = new("")
		}
		return r.reply(resp), nil
	}}, err
}
