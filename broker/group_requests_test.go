package broker_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member speaks the group protocol by hand, on a connection of its own.
type member struct {
	*conn
	group, topic string
	id           string
	instanceID   *string
	generation   int32
	protocol     *string
}

func (c *conn) findCoordinator(group string) kmsg.FindCoordinatorResponseCoordinator {
	c.t.Helper()
	return c.ask(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{group}}).(*kmsg.FindCoordinatorResponse).Coordinators[0]
}

// newMember waits until the group's coordinator answers for it.
func (c *conn) newMember(group, topic string) *member {
	c.t.Helper()
	m := &member{group: group, topic: topic, generation: -1}
	m.connect(c)
	return m
}

func (m *member) connect(anyBroker *conn) {
	anyBroker.t.Helper()
	eventually(anyBroker.t, "a coordinator", func() bool {
		found := anyBroker.findCoordinator(m.group)
		if found.ErrorCode != 0 {
			return false
		}
		m.conn = dial(anyBroker.t, fmt.Sprintf("%s:%d", found.Host, found.Port))
		return m.fetchOffsets().ErrorCode == 0
	})
}

func (m *member) joinRequest(protocols ...string) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: 9, Group: m.group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		MemberID: m.id, InstanceID: m.instanceID, ProtocolType: "consumer",
	}
	if protocols == nil {
		protocols = []string{"range"}
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}}
	for _, name := range protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

// beginJoin leaves the reply to endJoin.
func (m *member) beginJoin(protocols ...string) {
	m.t.Helper()
	if m.id == "" && m.instanceID == nil {
		invitation := m.ask(m.joinRequest(protocols...)).(*kmsg.JoinGroupResponse)
		expectCode(m.t, "a first join", invitation.ErrorCode, kerr.MemberIDRequired)
		m.id = invitation.MemberID
	}
	m.send(m.joinRequest(protocols...))
}

func (m *member) endJoin() *kmsg.JoinGroupResponse {
	m.t.Helper()
	resp := m.receive(m.joinRequest()).(*kmsg.JoinGroupResponse)
	equal(m.t, "the join's error code", resp.ErrorCode, 0)
	m.id, m.generation, m.protocol = resp.MemberID, resp.Generation, resp.Protocol
	return resp
}

func (m *member) join(protocols ...string) *kmsg.JoinGroupResponse {
	m.t.Helper()
	m.beginJoin(protocols...)
	return m.endJoin()
}

// syncRequest gives each of members an assignment whose user data is its place in the list.
func (m *member) syncRequest(members ...*member) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{Version: 5, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instanceID, ProtocolType: new("consumer"), Protocol: m.protocol}
	for i, other := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: share(i)})
	}
	return req
}

func share(place int) []byte {
	return (&kmsg.ConsumerMemberAssignment{UserData: []byte{byte(place)}}).AppendTo(nil)
}

func (m *member) expectShare(resp kmsg.Response, place int) {
	m.t.Helper()
	synced := resp.(*kmsg.SyncGroupResponse)
	expectCode(m.t, "the sync", synced.ErrorCode, nil)
	equal(m.t, "the assignment", string(synced.MemberAssignment), string(share(place)))
}

// settle makes the member the only one of a stable group.
func (m *member) settle() *member {
	m.t.Helper()
	m.join()
	m.expectShare(m.ask(m.syncRequest(m)), 0)
	return m
}

func (m *member) heartbeat() int16 {
	m.t.Helper()
	req := &kmsg.HeartbeatRequest{Version: 4, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instanceID}
	return m.ask(req).(*kmsg.HeartbeatResponse).ErrorCode
}

func (m *member) awaitRebalance() {
	m.t.Helper()
	eventually(m.t, "a rebalance", func() bool { return m.heartbeat() == kerr.RebalanceInProgress.Code })
}

func (m *member) leave() int16 {
	m.t.Helper()
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: m.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instanceID}}}
	return m.ask(req).(*kmsg.LeaveGroupResponse).Members[0].ErrorCode
}

func (m *member) commitRequest(offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 8, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instanceID, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: m.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Offset: offset, LeaderEpoch: 3, Metadata: new("note")},
		}}},
	}
}

func committed(resp kmsg.Response) int16 {
	return resp.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

func (m *member) commit(offset int64) int16 {
	m.t.Helper()
	return committed(m.ask(m.commitRequest(offset)))
}

func (m *member) fetchOffsets() kmsg.OffsetFetchResponseGroup {
	m.t.Helper()
	asked := kmsg.OffsetFetchRequestGroup{Group: m.group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: m.topic, Partitions: []int32{0}}}}
	return m.ask(&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{asked}}).(*kmsg.OffsetFetchResponse).Groups[0]
}

// offset returns the committed offset, its leader epoch and its note.
func (m *member) offset() string {
	m.t.Helper()
	p := m.fetchOffsets().Topics[0].Partitions[0]
	return fmt.Sprintf("%d %d %s", p.Offset, p.LeaderEpoch, *p.Metadata)
}

const noOffset = "-1 -1 "

func (m *member) describeGroup() kmsg.DescribeGroupsResponseGroup {
	m.t.Helper()
	return m.ask(&kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{m.group}}).(*kmsg.DescribeGroupsResponse).Groups[0]
}

func (m *member) deleteGroup() int16 {
	m.t.Helper()
	return m.ask(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{m.group}}).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode
}

// deleteOffset returns the request's error, or else the partition's.
func (m *member) deleteOffset() int16 {
	m.t.Helper()
	req := &kmsg.OffsetDeleteRequest{Group: m.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: m.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
	resp := m.ask(req).(*kmsg.OffsetDeleteResponse)
	if resp.ErrorCode != 0 {
		return resp.ErrorCode
	}
	return resp.Topics[0].Partitions[0].ErrorCode
}
