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
	begin    func(*session, request) (server.Call, error)
}

// endpoints drives both dispatch and ApiVersions. It is kept by hand, because a version is a
// promise of behaviour and not only of layout. Each handler asks for the caller's rights itself.
func endpoints() []endpoint {
	return []endpoint{
		{kmsg.Produce, 0, 9, (*session).produce},
		{kmsg.Fetch, 4, 12, (*session).fetch},
		{kmsg.ListOffsets, 1, 7, inTurn((*session).listOffsets)},
		{kmsg.Metadata, 0, 12, inTurn((*session).metadata)},
		{kmsg.OffsetCommit, 1, 8, inTurn((*session).offsetCommit)},
		{kmsg.OffsetFetch, 1, 8, inTurn((*session).offsetFetch)},
		{kmsg.FindCoordinator, 0, 4, inTurn((*session).findCoordinator)},
		{kmsg.JoinGroup, 0, 9, (*session).joinGroup},
		{kmsg.Heartbeat, 0, 4, inTurn((*session).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, inTurn((*session).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, (*session).syncGroup},
		{kmsg.DescribeGroups, 0, 5, inTurn((*session).describeGroups)},
		{kmsg.ListGroups, 0, 4, inTurn((*session).listGroups)},
		{kmsg.SASLHandshake, 0, 1, (*session).saslHandshake},
		{kmsg.ApiVersions, 0, 4, inTurn((*session).apiVersions)},
		{kmsg.CreateTopics, 0, 7, changing((*session).createTopics)},
		{kmsg.DeleteTopics, 0, 6, changing((*session).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, (*session).deleteRecords},
		{kmsg.InitProducerID, 0, 4, waiting((*session).initProducerID)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, inTurn((*session).offsetForLeaderEpoch)},
		{kmsg.WriteTxnMarkers, 0, 1, inTurn((*session).writeTxnMarkers)},
		{kmsg.TxnOffsetCommit, 0, 3, inTurn((*session).txnOffsetCommit)},
		{kmsg.AddPartitionsToTxn, 0, 3, waiting((*session).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 3, waiting((*session).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 3, waiting((*session).endTxn)},
		{kmsg.DescribeACLs, 0, 3, inTurn((*session).describeACLs)},
		{kmsg.CreateACLs, 0, 3, changing((*session).createACLs)},
		{kmsg.DeleteACLs, 0, 3, changing((*session).deleteACLs)},
		{kmsg.DescribeConfigs, 0, 4, inTurn((*session).describeConfigs)},
		{kmsg.AlterConfigs, 0, 2, changing((*session).alterConfigs)},
		{kmsg.DescribeLogDirs, 0, 4, inTurn((*session).describeLogDirs)},
		{kmsg.SASLAuthenticate, 0, 2, (*session).saslAuthenticate},
		{kmsg.CreatePartitions, 0, 3, changing((*session).createPartitions)},
		{kmsg.DeleteGroups, 0, 2, inTurn((*session).deleteGroups)},
		{kmsg.ElectLeaders, 0, 2, changing((*session).electLeaders)},
		{kmsg.IncrementalAlterConfigs, 0, 1, changing((*session).incrementalAlterConfigs)},
		{kmsg.AlterPartitionAssignments, 0, 1, changing((*session).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, inTurn((*session).listPartitionReassignments)},
		{kmsg.OffsetDelete, 0, 0, inTurn((*session).offsetDelete)},
		{kmsg.DescribeClientQuotas, 0, 1, inTurn((*session).describeClientQuotas)},
		{kmsg.DescribeUserSCRAMCredentials, 0, 0, inTurn((*session).describeUsers)},
		{kmsg.AlterUserSCRAMCredentials, 0, 0, changing((*session).alterUsers)},
		{kmsg.DescribeCluster, 0, 2, inTurn((*session).describeCluster)},
		{kmsg.DescribeProducers, 0, 0, inTurn((*session).describeProducers)},
		{kmsg.UnregisterBroker, 0, 0, changing((*session).unregisterBroker)},
		{kmsg.DescribeTransactions, 0, 0, inTurn((*session).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, inTurn((*session).listTransactions)},
	}
}

// changing is inTurn for a handler that may change the metadata. The reply waits until the other
// brokers know of that.
func changing[Request kmsg.Request](handle func(*session, Request) kmsg.Response) func(*session, request) (server.Call, error) {
	return inTurn(func(s *session, req Request) kmsg.Response {
		defer s.spreadSince(s.Controller.Image())
		return handle(s, req)
	})
}

func (s *session) spreadSince(before *metadata.Image) {
	if s.Controller.Image() != before {
		s.Controller.Spread()
	}
}

// inTurn adapts a handler that runs when the connection's earlier requests have been answered, and
// before its later ones begin.
func inTurn[Request kmsg.Request](handle func(*session, Request) kmsg.Response) func(*session, request) (server.Call, error) {
	return waiting(func(s *session, _ context.Context, req Request) kmsg.Response { return handle(s, req) })
}

// waiting is inTurn for a handler that stops waiting when its client hangs up, or the broker stops.
func waiting[Request kmsg.Request](handle func(*session, context.Context, Request) kmsg.Response) func(*session, request) (server.Call, error) {
	return func(s *session, r request) (server.Call, error) {
		body, err := decode[Request](r)
		return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
			return r.reply(handle(s, ctx, body)), nil
		}}, err
	}
}
