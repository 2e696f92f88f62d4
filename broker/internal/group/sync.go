package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Sync answers with the member's assignment, once the leader's is stored. The group keeps the
// request's bytes.
func (g *Group) Sync(req *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse), now time.Time) {
	m, err := g.current(Caller{req.MemberID, req.InstanceID, req.Generation})
	switch {
	case err != nil:
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType || req.Protocol != nil && *req.Protocol != g.protocol:
		err = kerr.InconsistentGroupProtocol
	case g.state == Preparing:
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		reply(RefusedSync(err))
		return
	}
	repeated := m.syncing != nil
	m.answerSync(RefusedSync(kerr.RebalanceInProgress))
	m.syncing, m.unsynced = reply, false
	if g.state == Stable {
		g.assign(m, now)
	} else if m.MemberID == g.leader && !repeated {
		g.adopt(req.GroupAssignment)
	}
}

func (g *Group) adopt(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember, generation := make(map[string][]byte, len(assignments)), g.generation
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
	}
	for _, m := range g.members {
		m.Assignment = byMember[m.MemberID]
	}
	g.save(func(err error, now time.Time) {
		if g.state != Completing || g.generation != generation {
			return
		}
		if err != nil {
			for _, m := range g.members {
				m.heard(now)
				m.answerSync(RefusedSync(err))
			}
			g.rebalance(now)
			return
		}
		g.enter(Stable, now)
		for _, m := range g.members {
			if m.syncing != nil {
				g.assign(m, now)
			}
		}
	})
}

func (g *Group) assign(m *member, now time.Time) {
	m.heard(now)
	m.answerSync(&kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.Assignment})
}
