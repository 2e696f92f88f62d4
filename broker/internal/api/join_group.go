package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/server"
)

const firstNullProtocolJoin = 7

// joinGroup holds its connection until the rebalance has a result.
func (s *Service) joinGroup(r request) (server.Call, error) {
	req, err := decode[*kmsg.JoinGroupRequest](r)
	return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
		resp := s.Groups.Join(ctx, req, string(r.clientID), "/"+r.clientHost) // as Java prints an address
		if resp.Protocol == nil && req.Version < firstNullProtocolJoin {
			resp.Protocol = new("")
		}
		return r.reply(resp), nil
	}}, err
}
