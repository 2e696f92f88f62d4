package group

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstInvitingJoin = 4 // a new member is given its id first, so that a lost reply leaves no ghost
	firstSkippingJoin = 9 // a leader can be told to assign nothing

	maxOfferedBytes = 32 << 20
)

// Joiner is a JoinGroup request, whose bytes the group keeps.
type Joiner struct {
	*kmsg.JoinGroupRequest
	ClientID, ClientHost string
	NewID                string // never used before; for a member that has none
	Reply                func(*kmsg.JoinGroupResponse)
}

// Join answers when the member has a generation.
func (g *Group) Join(j Joiner, now time.Time) {
	if j.Version == 0 {
		j.RebalanceTimeoutMillis = j.SessionTimeoutMillis
	}
	m := g.claimedBy(j)
	_, invited := g.invited[j.MemberID]
	switch {
	case !g.suits(j) && j.ProtocolType == g.protocolType && g.first(func(other *member) bool { return other.restored && other != m }) != nil:
		g.rebalance(now) // to learn what else they offer
		j.Reply(RefusedJoin(j.MemberID, kerr.CoordinatorLoadInProgress))
	case !g.suits(j):
		j.Reply(RefusedJoin(j.MemberID, kerr.InconsistentGroupProtocol))
	case !g.hasRoom(j, m):
		j.Reply(RefusedJoin(j.MemberID, kerr.GroupMaxSizeReached))
	case j.MemberID == "" && m != nil:
		g.replaceStatic(m, j, now)
	case invited && j.InstanceID == nil:
		delete(g.invited, j.MemberID)
		g.add(j.MemberID, j, now)
	case j.MemberID != "":
		g.rejoin(j, now)
	case len(g.members)+len(g.invited) >= g.limits.MaxSize:
		j.Reply(RefusedJoin("", kerr.GroupMaxSizeReached))
	case j.InstanceID == nil && j.Version >= firstInvitingJoin:
		g.invited[j.NewID] = now.Add(millis(j.SessionTimeoutMillis))
		j.Reply(RefusedJoin(j.NewID, kerr.MemberIDRequired))
	default:
		g.add(j.NewID, j, now)
	}
}

// claimedBy returns the member that the joiner says it is, or nil.
func (g *Group) claimedBy(j Joiner) *member {
	if j.MemberID == "" {
		return g.findStatic(j.InstanceID)
	}
	return g.find(j.MemberID)
}

// suits reports whether the joiner has a protocol in common with every member. As in Kafka, that
// includes what it offered before.
func (g *Group) suits(j Joiner) bool {
	if j.ProtocolType == "" || len(g.members) > 0 && j.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(j.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return g.isCommon(p.Name) })
}

// hasRoom bounds what the members offer, which is held in memory and stored as one record.
func (g *Group) hasRoom(j Joiner, self *member) bool {
	total := offeredBytes(j.Protocols, j.ClientID, j.InstanceID)
	for _, m := range g.members {
		if m != self {
			total += offeredBytes(m.protocols, m.ClientID, m.InstanceID)
		}
	}
	return total <= maxOfferedBytes
}

func offeredBytes(protocols []kmsg.JoinGroupRequestProtocol, clientID string, instanceID *string) int {
	total := len(clientID)
	if instanceID != nil {
		total += len(*instanceID)
	}
	for _, p := range protocols {
		total += len(p.Name) + len(p.Metadata)
	}
	return total
}

func (g *Group) isCommon(protocol string) bool {
	return g.first(func(m *member) bool { return m.offer(protocol) < 0 }) == nil
}

// offer returns the place of a protocol among the member's, or -1.
func (m *member) offer(protocol string) int {
	return slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == protocol })
}

// update makes the member wait for an answer to j, in place of any earlier request.
func (m *member) update(j Joiner) {
	m.answerJoin(RefusedJoin(m.MemberID, kerr.RebalanceInProgress))
	m.ClientID, m.ClientHost, m.protocols, m.joining = j.ClientID, j.ClientHost, j.Protocols, j.Reply
	m.SessionTimeoutMillis, m.RebalanceTimeoutMillis, m.restored = j.SessionTimeoutMillis, j.RebalanceTimeoutMillis, false
}

func (g *Group) add(id string, j Joiner, now time.Time) {
	m := new(member)
	m.MemberID, m.InstanceID = id, j.InstanceID
	m.update(j)
	if g.state == Empty || now.Before(g.joinAfter) {
		g.joinAfter = now.Add(g.limits.InitialDelay)
	}
	g.members, g.protocolType = append(g.members, m), j.ProtocolType
	g.rebalance(now)
}

// rejoin repeats the last answer to a member that has missed it. The leader of a stable group joins
// only to ask for a rebalance, as when a topic has grown.
func (g *Group) rejoin(j Joiner, now time.Time) {
	m, err := g.identify(j.MemberID, j.InstanceID)
	if err != nil {
		j.Reply(RefusedJoin(j.MemberID, err))
		return
	}
	unchanged := slices.EqualFunc(m.protocols, j.Protocols, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	if unchanged && (g.state == Completing || g.state == Stable && m.MemberID != g.leader) {
		m.heard(now)
		j.Reply(g.joined(m))
		return
	}
	m.update(j)
	g.rebalance(now)
}

// replaceStatic gives a restarted process its predecessor's place, and if it can its assignment too.
// The new id is stored first, or the next coordinator would fence the wrong one.
func (g *Group) replaceStatic(m *member, j Joiner, now time.Time) {
	m.refuse(kerr.FencedInstanceID)
	oldID, generation := m.MemberID, g.generation
	if m.MemberID = j.NewID; g.leader == oldID {
		g.leader = j.NewID
	}
	if m.update(j); g.state != Stable || g.chooseProtocol() != g.protocol {
		g.rebalance(now)
		return
	}
	m.Subscription = m.protocols[m.offer(g.protocol)].Metadata
	g.save(func(err error, now time.Time) {
		if g.state != Stable || g.generation != generation || m.MemberID != j.NewID {
			return // the rebalance, or its successor, has answered it or will
		}
		resp := g.joined(m)
		switch m.heard(now); {
		case err != nil:
			resp = RefusedJoin("", err)
		case g.leader == m.MemberID && j.Version >= firstSkippingJoin:
			resp.SkipAssignment = true
		case g.leader == m.MemberID: // if it knew that it leads, it would assign anew
			resp.LeaderID, resp.Members = oldID, nil
		}
		m.answerJoin(resp)
	})
}

func (g *Group) rebalance(now time.Time) {
	if g.state != Preparing {
		for _, m := range g.members {
			if m.syncing != nil {
				m.heard(now)
			}
			m.answerSync(RefusedSync(kerr.RebalanceInProgress))
		}
		g.enter(Preparing, now)
		g.setDeadline(now)
	}
	g.tryCompleteJoin(now)
}

func (g *Group) setDeadline(now time.Time) {
	var longest int32
	for _, m := range g.members {
		longest = max(longest, m.RebalanceTimeoutMillis)
	}
	g.deadline = now.Add(millis(longest))
}

// tryCompleteJoin begins a generation once all have joined, or the time is up. A static member that
// is late keeps its place until its session ends.
func (g *Group) tryCompleteJoin(now time.Time) {
	absent := func(m *member) bool { return m.joining == nil }
	waiting := g.first(absent) != nil || len(g.invited) > 0 || len(g.members) > 0 && now.Before(g.joinAfter)
	if g.state != Preparing || waiting && !now.After(g.deadline) {
		return
	}
	g.remove(func(m *member) bool { return absent(m) && m.InstanceID == nil })
	if leader := g.find(g.leader); len(g.members) > 0 && (leader == nil || absent(leader)) {
		if leader = g.first(func(m *member) bool { return !absent(m) }); leader == nil {
			g.setDeadline(now)
			return
		}
		g.leader = leader.MemberID
	}
	g.beginGeneration(now)
}

func (g *Group) beginGeneration(now time.Time) {
	g.generation++
	if g.joinAfter = (time.Time{}); len(g.members) == 0 {
		g.protocol, g.leader = "", ""
		g.enter(Empty, now)
		g.save(func(error, time.Time) {}) // if that fails, the next coordinator finds the sessions ended
		return
	}
	g.protocol = g.chooseProtocol()
	g.enter(Completing, now)
	g.setDeadline(now)
	for _, m := range g.members {
		m.Subscription, m.Assignment, m.unsynced = m.protocols[m.offer(g.protocol)].Metadata, nil, m.joining != nil
	}
	for _, m := range g.members {
		if m.joining != nil {
			m.heard(now)
			m.answerJoin(g.joined(m))
		}
	}
}

// chooseProtocol lets each member vote for its first that all have.
func (g *Group) chooseProtocol() (chosen string) {
	common, votes := map[string]bool{}, map[string]int{}
	for _, p := range g.members[0].protocols {
		common[p.Name] = g.isCommon(p.Name)
	}
	most := 0
	for _, m := range g.members {
		name := m.protocols[slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return common[p.Name] })].Name
		if votes[name]++; votes[name] > most {
			chosen, most = name, votes[name]
		}
	}
	return chosen
}

func (g *Group) joined(m *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation: g.generation, ProtocolType: new(g.protocolType), Protocol: new(g.protocol), LeaderID: g.leader, MemberID: m.MemberID,
	}
	if m.MemberID == g.leader {
		for _, other := range g.members {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{MemberID: other.MemberID, InstanceID: other.InstanceID, ProtocolMetadata: other.Subscription})
		}
	}
	return resp
}
