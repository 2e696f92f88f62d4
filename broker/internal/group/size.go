package group

import "github.com/twmb/franz-go/pkg/kmsg"

// About what these take in memory, without their texts.
const (
	memberBytes   = 1024 // with its ids, which also covers an invitation
	protocolBytes = 64
)

// Bytes returns about how much memory the members take.
func (g *Group) Bytes() int {
	total := len(g.protocolType) + len(g.invited)*memberBytes
	for _, m := range g.members {
		total += m.offeredBytes() + len(m.Assignment)
	}
	return total
}

// JoinGrowth returns about how much a Join may add to Bytes.
func (g *Group) JoinGrowth(j Joiner) int {
	joiner := member{protocols: j.Protocols}
	joiner.ClientID, joiner.InstanceID = j.ClientID, j.InstanceID
	growth := joiner.offeredBytes() + len(j.ProtocolType) - len(g.protocolType)
	if m := g.claimedBy(j); m != nil {
		growth -= m.offeredBytes()
	}
	return growth
}

// SyncGrowth is JoinGrowth for a Sync.
func (g *Group) SyncGrowth(req *kmsg.SyncGroupRequest) (growth int) {
	if g.state == Completing && req.MemberID == g.leader {
		for _, a := range req.GroupAssignment {
			growth += len(a.MemberAssignment)
		}
	}
	return growth
}

func (m *member) offeredBytes() int {
	return memberBytes + len(m.protocols)*protocolBytes + offeredBytes(m.protocols, m.ClientID, m.InstanceID)
}
