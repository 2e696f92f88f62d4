package brokerview

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// coordinator has so many groups, each with so many offsets.
type coordinator struct {
	groups, offsets int
	assignment      []byte
	fetchError      int16
}

func (c coordinator) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	response := request.ResponseKind()
	switch r := response.(type) {
	case *kmsg.ListGroupsResponse:
		for i := range c.groups {
			r.Groups = append(r.Groups, kmsg.ListGroupsResponseGroup{Group: fmt.Sprint(i)})
		}
	case *kmsg.DescribeGroupsResponse:
		for _, name := range request.(*kmsg.DescribeGroupsRequest).Groups {
			members := []kmsg.DescribeGroupsResponseGroupMember{{MemberID: "m", MemberAssignment: c.assignment}}
			r.Groups = append(r.Groups, kmsg.DescribeGroupsResponseGroup{Group: name, State: "Stable", ProtocolType: "consumer", Members: members})
		}
	case *kmsg.OffsetFetchResponse:
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: "logs"}
		for i := range c.offsets {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: int32(i)})
		}
		for _, g := range request.(*kmsg.OffsetFetchRequest).Groups {
			r.Groups = append(r.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: c.fetchError, Topics: []kmsg.OffsetFetchResponseGroupTopic{topic}})
		}
	}
	return response, nil
}

func TestGroupsAreKeptAsFarAsTheyCouldBeLearned(t *testing.T) {
	for _, c := range []struct {
		coordinator
		kept    int
		problem string
	}{
		{coordinator{groups: maxGroups}, maxGroups, "<nil>"},
		{coordinator{groups: maxGroups + 1}, maxGroups, "it has 10001 groups, of which only the first 10000 are shown"},
		{coordinator{groups: 11, offsets: maxOffsets / 10}, 10, "its groups have more than 100000 offsets, so only the first 10 groups are shown"},
		{coordinator{groups: 300, fetchError: kerr.NotCoordinator.Code}, 300, "fetch its groups' offsets: " + kerr.NotCoordinator.Error()},
	} {
		var a answer
		expect(t, "the problem", fmt.Sprint(a.gatherGroups(t.Context(), c.coordinator, 1, nil)), c.problem)
		expect(t, "groups", len(a.groups), c.kept)
	}
}

func TestAMemberWithANonsensicalAssignmentOwnsNothing(t *testing.T) {
	invented := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "logs", Partitions: []int32{-1, 1}}, {Topic: "none", Partitions: []int32{0}}}}
	for _, assignment := range [][]byte{nil, []byte("not an assignment"), invented.AppendTo(nil)} {
		var a answer
		err := a.gatherGroups(t.Context(), coordinator{groups: 1, assignment: assignment}, 1, []Topic{{Name: "logs", Partitions: make([]Partition, 1)}})
		expect(t, "the error, members and offsets", []any{err, len(a.groups[0].Members), len(a.groups[0].Offsets)}, []any{nil, 1, 0})
	}
}
