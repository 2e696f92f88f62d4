package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each check uses a group with the name of its topic.
func init() {
	maps.Copy(conformance, map[string]func(*testing.T, *conn, string){
		"a_group_rebalances":                   groupRebalances,
		"bad_joins_are_refused":                badJoinsAreRefused,
		"a_static_member_keeps_its_assignment": staticMemberKeepsItsAssignment,
		"commits_are_fenced":                   commitsAreFenced,
		"offsets_are_kept_in_every_version":    offsetsAreKeptInEveryVersion,
		"groups_and_offsets_are_deleted":       groupsAndOffsetsAreDeleted,
		"a_deleted_topic_takes_its_offsets":    deletedTopicTakesItsOffsets,
		"the_offsets_topic_is_the_brokers_own": offsetsTopicIsInternal,
		"an_absent_member_is_left_behind":      absentMemberIsLeftBehind,
	})
}

func groupRebalances(t *testing.T, c *conn, topic string) {
	first, second := c.newMember(topic, topic), c.newMember(topic, topic)
	alone := first.join("sticky", "range")
	equal(t, "the first generation", fmt.Sprintln(alone.Generation, *alone.Protocol, alone.LeaderID == first.id, len(alone.Members)), "1 sticky true 1\n")
	equal(t, "the state", first.describeGroup().State, "CompletingRebalance")
	nameless := first.syncRequest(first)
	nameless.Protocol = nil
	expectCode(t, "a sync that names no protocol", first.ask(nameless).(*kmsg.SyncGroupResponse).ErrorCode, kerr.InconsistentGroupProtocol)
	first.expectShare(first.ask(first.syncRequest(first)), 0)
	expectCode(t, "a heartbeat", first.heartbeat(), nil)

	second.beginJoin("range")
	first.awaitRebalance()
	expectCode(t, "a sync meanwhile", first.ask(first.syncRequest()).(*kmsg.SyncGroupResponse).ErrorCode, kerr.RebalanceInProgress)
	led, followed := first.join("sticky", "range"), second.endJoin()
	equal(t, "the second generation", fmt.Sprintln(led.Generation, *led.Protocol, len(led.Members), followed.LeaderID == first.id, len(followed.Members)), "2 range 2 true 0\n")
	second.send(second.syncRequest())
	first.expectShare(first.ask(first.syncRequest(first, second)), 0)
	second.expectShare(second.receive(second.syncRequest()), 1)
	equal(t, "the generation for a follower that asks again", second.join("range").Generation, 2)
	described := first.describeGroup()
	equal(t, "the description", fmt.Sprintln(described.State, described.ProtocolType, described.Protocol, len(described.Members), described.Members[0].ClientHost), "Stable consumer range 2 /127.0.0.1\n")

	expectCode(t, "leaving", first.leave(), nil)
	expectCode(t, "leaving twice", first.leave(), kerr.UnknownMemberID)
	expectCode(t, "its heartbeat", first.heartbeat(), kerr.UnknownMemberID)
	second.awaitRebalance()
	equal(t, "the next leader", second.join("range").LeaderID, second.id)
	expectCode(t, "the last leaving", second.leave(), nil)
	equal(t, "the state", first.describeGroup().State, "Empty")
}

func badJoinsAreRefused(t *testing.T, c *conn, topic string) {
	c.newMember(topic, topic).settle()
	m := c.newMember(topic, topic)
	for name, test := range map[string]struct {
		change func(*kmsg.JoinGroupRequest)
		want   *kerr.Error
	}{
		"no group":           {func(r *kmsg.JoinGroupRequest) { r.Group = "" }, kerr.InvalidGroupID},
		"a short session":    {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 0 }, kerr.InvalidSessionTimeout},
		"a long session":     {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 << 30 }, kerr.InvalidSessionTimeout},
		"a made-up id":       {func(r *kmsg.JoinGroupRequest) { r.MemberID = "x" }, kerr.UnknownMemberID},
		"another type":       {func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"no protocol":        {func(r *kmsg.JoinGroupRequest) { r.Protocols = nil }, kerr.InconsistentGroupProtocol},
		"no common protocol": {func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" }, kerr.InconsistentGroupProtocol},
	} {
		for _, version := range []int16{0, 5, 9} {
			req := m.joinRequest()
			req.Version = version
			test.change(req)
			expectCode(t, fmt.Sprint(name, " in version ", version), m.ask(req).(*kmsg.JoinGroupResponse).ErrorCode, test.want)
		}
	}
}

func staticMemberKeepsItsAssignment(t *testing.T, c *conn, topic string) {
	old, restarted := c.newMember(topic, topic), c.newMember(topic, topic)
	old.instanceID, restarted.instanceID = new("host-1"), new("host-1")
	old.settle()
	joined := restarted.join()
	equal(t, "its return", fmt.Sprintln(joined.Generation, joined.SkipAssignment, joined.LeaderID == restarted.id, strings.HasPrefix(restarted.id, "host-1-")), "1 true true true\n")
	restarted.expectShare(restarted.ask(restarted.syncRequest()), 0)
	expectCode(t, "the old process's heartbeat", old.heartbeat(), kerr.FencedInstanceID)
	expectCode(t, "its commit", old.commit(1), kerr.FencedInstanceID)
	expectCode(t, "its leaving", old.leave(), kerr.FencedInstanceID)
	old.id = ""
	expectCode(t, "a removal by instance id", old.leave(), nil)
	expectCode(t, "the new process's heartbeat", restarted.heartbeat(), kerr.UnknownMemberID)
}

func commitsAreFenced(t *testing.T, c *conn, topic string) {
	m, outsider := c.newMember(topic, topic), c.newMember(topic, topic)
	outsider.generation = 4
	expectCode(t, "a generation of no group", outsider.commit(1), kerr.IllegalGeneration)
	outsider.generation = -1
	expectCode(t, "an outsider, with no members", outsider.commit(1), nil)
	m.join()
	expectCode(t, "before the assignment", m.commit(2), kerr.RebalanceInProgress)
	m.ask(m.syncRequest(m))
	expectCode(t, "a member", m.commit(3), nil)
	expectCode(t, "an outsider, with members", outsider.commit(4), kerr.UnknownMemberID)
	paused := *m
	paused.conn = outsider.conn
	m.settle()
	expectCode(t, "an old generation", paused.commit(5), kerr.IllegalGeneration)
	expectCode(t, "its heartbeat", paused.heartbeat(), kerr.IllegalGeneration)
	equal(t, "the offset", m.offset(), "3 3 note")
}

func offsetsAreKeptInEveryVersion(t *testing.T, c *conn, topic string) {
	m := c.newMember(topic, topic)
	equal(t, "no offset", m.offset(), noOffset)
	for version := int16(2); version <= 8; version++ {
		commit := m.commitRequest(int64(version))
		commit.Version = version
		expectCode(t, "the commit", committed(m.ask(commit)), nil)
		equal(t, "what was stored", m.offset(), fmt.Sprint(version, map[bool]int{false: -1, true: 3}[version >= 6], " note"))
	}
	for version := int16(1); version <= 7; version++ {
		req := &kmsg.OffsetFetchRequest{Version: version, Group: topic, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
		if version%2 == 0 {
			req.Topics = nil // all
		}
		equal(t, "the offset fetched", m.ask(req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset, 8)
	}
	wordy, misplaced := m.commitRequest(9), m.commitRequest(9)
	wordy.Topics[0].Partitions[0].Metadata, misplaced.Topics[0].Partitions[0].Partition = new(strings.Repeat("x", 4097)), 1
	expectCode(t, "a long note", committed(m.ask(wordy)), kerr.OffsetMetadataTooLarge)
	expectCode(t, "an unknown partition", committed(m.ask(misplaced)), kerr.UnknownTopicOrPartition)
}

func groupsAndOffsetsAreDeleted(t *testing.T, c *conn, topic string) {
	m := c.newMember(topic, topic)
	isListed := func(states ...string) bool {
		groups := m.ask(&kmsg.ListGroupsRequest{Version: 4, StatesFilter: states}).(*kmsg.ListGroupsResponse).Groups
		return slices.ContainsFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == topic })
	}
	expectCode(t, "deleting no group", m.deleteGroup(), kerr.GroupIDNotFound)
	expectCode(t, "or its offset", m.deleteOffset(), kerr.GroupIDNotFound)
	m.settle().commit(5)
	equal(t, "its listing", fmt.Sprint(isListed(), isListed("stable"), isListed("Empty")), "true true false")
	expectCode(t, "deleting a group with members", m.deleteGroup(), kerr.NonEmptyGroup)
	expectCode(t, "or its offset", m.deleteOffset(), kerr.GroupSubscribedToTopic)
	m.leave()
	expectCode(t, "deleting an offset", m.deleteOffset(), nil)
	equal(t, "the offset", m.offset(), noOffset)
	c.newMember(topic, topic).commit(6)
	expectCode(t, "deleting the group", m.deleteGroup(), nil)
	equal(t, "what is left", fmt.Sprint(m.offset(), m.describeGroup().State, " ", isListed()), noOffset+"Dead false")
}

func deletedTopicTakesItsOffsets(t *testing.T, c *conn, topic string) {
	m := c.newMember(topic, topic)
	expectCode(t, "the commit", m.commit(5), nil)
	expectCode(t, "the deletion", c.tryDelete(topic), nil)
	c.create(topic)
	eventually(t, "the offset to go", func() bool { return m.offset() == noOffset })
}

func offsetsTopicIsInternal(t *testing.T, c *conn, topic string) {
	const name = "__consumer_offsets"
	c.newMember(topic, topic)
	equal(t, "it is internal", c.describe(name, false).IsInternal, true)
	expectCode(t, "a produce", c.tryProduce(name, batch("a")).ErrorCode, kerr.InvalidTopicException)
}

func absentMemberIsLeftBehind(t *testing.T, c *conn, topic string) {
	absent, present := c.newMember(topic, topic), c.newMember(topic, topic)
	hurried := func(m *member) *kmsg.JoinGroupResponse {
		req := m.joinRequest()
		req.Version, req.RebalanceTimeoutMillis = 3, 500
		return m.ask(req).(*kmsg.JoinGroupResponse)
	}
	first := hurried(absent)
	absent.id, absent.generation, absent.protocol = first.MemberID, first.Generation, first.Protocol
	absent.ask(absent.syncRequest(absent))
	second := hurried(present)
	equal(t, "the next generation", fmt.Sprint(second.ErrorCode, second.LeaderID == second.MemberID, len(second.Members)), "0 true 1")
	expectCode(t, "the absent member's heartbeat", absent.heartbeat(), kerr.UnknownMemberID)
}
