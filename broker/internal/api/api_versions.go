package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/server"
)

// apiVersions lists the table. It names no features, so clients use none.
func (s *session) apiVersions(*kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	for _, e := range s.endpoints {
		resp.ApiKeys = append(resp.ApiKeys, e.advertised())
	}
	return resp
}

// offerOlderVersions answers an ApiVersions request that is too new, in the layout of version 0.
// The client then asks again on the same connection.
func offerOlderVersions(r request, e endpoint) server.Call {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, e.advertised())
	r.version = 0
	return server.Call{Finish: func(context.Context) (server.Reply, error) { return r.reply(resp), nil }}
}

func (e endpoint) advertised() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: e.key.Int16(), MinVersion: e.min, MaxVersion: e.max}
}
