package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/server"
)

// endpoint is one API with the versions that are advertised for it.
type endpoint struct {
	key      kmsg.Key
	min, max int16
	begin    func(*Service, request) (server.Call, error)
}

// endpoints drives both dispatch and ApiVersions. It is kept by hand, because a version is a
// promise of behaviour and not only of layout.
func endpoints() []endpoint {
	return []endpoint{
		{kmsg.Produce, 0, 9, (*Service).produce},
		{kmsg.Fetch, 4, 12, (*Service).fetch},
		{kmsg.ListOffsets, 1, 7, inTurn((*Service).listOffsets)},
		{kmsg.Metadata, 0, 12, inTurn((*Service).metadata)},
		{kmsg.FindCoordinator, 0, 4, inTurn((*Service).findCoordinator)},
		{kmsg.ApiVersions, 0, 4, inTurn((*Service).apiVersions)},
		{kmsg.CreateTopics, 0, 7, inTurn((*Service).createTopics)},
		{kmsg.DeleteTopics, 0, 6, inTurn((*Service).deleteTopics)},
		{kmsg.InitProducerID, 0, 4, inTurn((*Service).initProducerID)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, inTurn((*Service).offsetForLeaderEpoch)},
		{kmsg.DescribeConfigs, 0, 4, inTurn((*Service).describeConfigs)},
		{kmsg.CreatePartitions, 0, 3, inTurn((*Service).createPartitions)},
	}
}

// inTurn adapts a handler that runs when the connection's earlier requests have been answered, and
// before its later ones begin.
func inTurn[Request kmsg.Request](handle func(*Service, Request) kmsg.Response) func(*Service, request) (server.Call, error) {
	return func(s *Service, r request) (server.Call, error) {
		body, err := decode[Request](r)
		return server.Call{Finish: func(context.Context) (server.Reply, error) {
			return r.reply(handle(s, body)), nil
		}}, err
	}
}
