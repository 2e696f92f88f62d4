package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const recordVersion = 3

// Save is a state of the group that must be replicated.
type Save struct {
	Record kmsg.GroupMetadataValue
	// Done takes nil once the record is committed, or else the error for the members that wait.
	Done func(err error, now time.Time)
}

// TakeSaves returns those that have come up since the last call.
func (g *Group) TakeSaves() []Save {
	saves := g.saves
	g.saves = nil
	return saves
}

func (g *Group) save(done func(error, time.Time)) {
	record := kmsg.GroupMetadataValue{Version: recordVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.since.UnixMilli()}
	for _, m := range g.members {
		record.Members = append(record.Members, m.GroupMetadataValueMember)
		record.Protocol, record.Leader = new(g.protocol), new(g.leader)
	}
	g.saves = append(g.saves, Save{record, done})
}

// Restore returns a group as it was saved. Each member gets a whole session to find its new coordinator.
func Restore(limits Limits, record kmsg.GroupMetadataValue, now time.Time) *Group {
	g := New(limits)
	g.protocolType, g.generation, g.since = record.ProtocolType, record.Generation, time.UnixMilli(record.CurrentStateTimestamp)
	if record.Protocol == nil || record.Leader == nil {
		return g
	}
	g.protocol, g.leader = *record.Protocol, *record.Leader
	for _, saved := range record.Members {
		m := &member{GroupMetadataValueMember: saved, restored: true, protocols: []kmsg.JoinGroupRequestProtocol{{Name: g.protocol, Metadata: saved.Subscription}}}
		m.heard(now)
		g.members, g.state = append(g.members, m), Stable
	}
	return g
}

// Describe shows subscriptions and assignments only while they are settled.
func (g *Group) Describe(into *kmsg.DescribeGroupsResponseGroup) {
	if into.State, into.ProtocolType = string(g.state), g.protocolType; g.state == Stable {
		into.Protocol = g.protocol
	}
	for _, m := range g.members {
		out := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost}
		if g.state == Stable {
			out.ProtocolMetadata, out.MemberAssignment = m.Subscription, m.Assignment
		}
		into.Members = append(into.Members, out)
	}
}
