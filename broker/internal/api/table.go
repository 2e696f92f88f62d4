package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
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
		{kmsg.OffsetCommit, 1, 8, inTurn((*Service).offsetCommit)},
		{kmsg.OffsetFetch, 1, 8, inTurn((*Service).offsetFetch)},
		{kmsg.FindCoordinator, 0, 4, inTurn((*Service).findCoordinator)},
		{kmsg.JoinGroup, 0, 9, (*Service).joinGroup},
		{kmsg.Heartbeat, 0, 4, inTurn((*Service).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, inTurn((*Service).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, (*Service).syncGroup},
		{kmsg.DescribeGroups, 0, 5, inTurn((*Service).describeGroups)},
		{kmsg.ListGroups, 0, 4, inTurn((*Service).listGroups)},
		{kmsg.ApiVersions, 0, 4, inTurn((*Service).apiVersions)},
		{kmsg.CreateTopics, 0, 7, changing((*Service).createTopics)},
		{kmsg.DeleteTopics, 0, 6, changing((*Service).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, (*Service).deleteRecords},
		{kmsg.InitProducerID, 0, 4, waiting((*Service).initProducerID)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, inTurn((*Service).offsetForLeaderEpoch)},
		{kmsg.WriteTxnMarkers, 0, 1, inTurn((*Service).writeTxnMarkers)},
		{kmsg.TxnOffsetCommit, 0, 3, inTurn((*Service).txnOffsetCommit)},
		{kmsg.AddPartitionsToTxn, 0, 3, waiting((*Service).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 3, waiting((*Service).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 3, waiting((*Service).endTxn)},
		{kmsg.DescribeConfigs, 0, 4, inTurn((*Service).describeConfigs)},
		{kmsg.AlterConfigs, 0, 2, changing((*Service).alterConfigs)},
		{kmsg.DescribeLogDirs, 0, 4, inTurn((*Service).describeLogDirs)},
		{kmsg.CreatePartitions, 0, 3, changing((*Service).createPartitions)},
		{kmsg.DeleteGroups, 0, 2, inTurn((*Service).deleteGroups)},
		{kmsg.ElectLeaders, 0, 2, changing((*Service).electLeaders)},
		{kmsg.IncrementalAlterConfigs, 0, 1, changing((*Service).incrementalAlterConfigs)},
		{kmsg.AlterPartitionAssignments, 0, 1, changing((*Service).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, inTurn((*Service).listPartitionReassignments)},
		{kmsg.OffsetDelete, 0, 0, inTurn((*Service).offsetDelete)},
		{kmsg.DescribeCluster, 0, 2, inTurn((*Service).describeCluster)},
		{kmsg.DescribeProducers, 0, 0, inTurn((*Service).describeProducers)},
		{kmsg.UnregisterBroker, 0, 0, changing((*Service).unregisterBroker)},
		{kmsg.DescribeTransactions, 0, 0, inTurn((*Service).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, inTurn((*Service).listTransactions)},
	}
}

// changing is inTurn for a handler that may change the metadata. The reply waits until the other
// brokers know of that.
func changing[Request kmsg.Request](handle func(*Service, Request) kmsg.Response) func(*Service, request) (server.Call, error) {
	return inTurn(func(s *Service, req Request) kmsg.Response {
		defer s.spreadSince(s.Controller.Image())
		return handle(s, req)
	})
}

func (s *Service) spreadSince(before *metadata.Image) {
	if s.Controller.Image() != before {
		s.Controller.Spread()
	}
}

// inTurn adapts a handler that runs when the connection's earlier requests have been answered, and
// before its later ones begin.
func inTurn[Request kmsg.Request](handle func(*Service, Request) kmsg.Response) func(*Service, request) (server.Call, error) {
	return waiting(func(s *Service, _ context.Context, req Request) kmsg.Response { return handle(s, req) })
}

// waiting is inTurn for a handler that stops waiting when its client hangs up, or the broker stops.
func waiting[Request kmsg.Request](handle func(*Service, context.Context, Request) kmsg.Response) func(*Service, request) (server.Call, error) {
	return func(s *Service, r request) (server.Call, error) {
		body, err := decode[Request](r)
		return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
			return r.reply(handle(s, ctx, body)), nil
		}}, err
	}
}
