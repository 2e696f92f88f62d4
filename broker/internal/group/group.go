// Package group is the membership of one consumer group, by Kafka's classic protocol. It touches no
// disk, network or clock, and takes no lock. Its callers must:
//
//  1. call Tick several times a second;
//  2. after each call, replicate what TakeSaves returns, in order, and report each result;
//  3. give Join and Sync a reply function that does not block. It is called once, perhaps much later.
package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// State is spelt as Kafka spells it.
type State string

// A rebalance first collects every member's Join, and then waits for the leader's Sync.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"
	Completing State = "CompletingRebalance"
	Stable     State = "Stable"
	Dead       State = "Dead" // of a group that does not exist
)

// Limits are the broker's settings for every group.
type Limits struct {
	InitialDelay time.Duration
	MaxSize      int
}

// Group is one group's members.
type Group struct {
	limits Limits

	state        State
	since        time.Time // zero if it has never had members
	generation   int32
	protocolType string
	protocol     string
	leader       string

	members []*member            // in the order in which they came
	invited map[string]time.Time // ids that were handed out, and when each lapses

	joinAfter time.Time // the end of the initial delay
	deadline  time.Time // for the members' Join or, after that, their Sync
	saves     []Save
}

type member struct {
	kmsg.GroupMetadataValueMember // Subscription is that of the group's protocol

	protocols []kmsg.JoinGroupRequestProtocol
	restored  bool // of its protocols only the group's is known
	expiresAt time.Time
	unsynced  bool // it has not asked for its assignment in this generation

	joining func(*kmsg.JoinGroupResponse)
	syncing func(*kmsg.SyncGroupResponse)
}

// Caller is who a request says that it comes from.
type Caller struct {
	MemberID   string
	InstanceID *string
	Generation int32
}

// New returns an empty group.
func New(limits Limits) *Group {
	return &Group{limits: limits, state: Empty, invited: map[string]time.Time{}}
}

// State returns the group's state.
func (g *Group) State() State { return g.state }

// ProtocolType is "consumer" for consumers, and "" for a group that only stores offsets.
func (g *Group) ProtocolType() string { return g.protocolType }

// IsIdle reports whether the group has no members, and expects none.
func (g *Group) IsIdle() bool { return g.state == Empty && len(g.invited) == 0 }

// RevokeInvitations forgets the ids that were handed out and not yet used.
func (g *Group) RevokeInvitations() { clear(g.invited) }

func (g *Group) enter(state State, now time.Time) { g.state, g.since = state, now }

func (g *Group) find(id string) *member {
	return g.first(func(m *member) bool { return m.MemberID == id })
}

func (g *Group) findStatic(instanceID *string) *member {
	if instanceID == nil {
		return nil
	}
	return g.first(func(m *member) bool { return m.InstanceID != nil && *m.InstanceID == *instanceID })
}

func (g *Group) first(wanted func(*member) bool) *member {
	if i := slices.IndexFunc(g.members, wanted); i >= 0 {
		return g.members[i]
	}
	return nil
}

// identify refuses a stranger, and a static member whose place a later process has taken.
func (g *Group) identify(id string, instanceID *string) (*member, error) {
	m := g.find(id)
	switch static := g.findStatic(instanceID); {
	case static != nil && static != m:
		return nil, kerr.FencedInstanceID
	case m == nil || instanceID != nil && static == nil:
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

func (g *Group) current(c Caller) (*member, error) {
	m, err := g.identify(c.MemberID, c.InstanceID)
	if err == nil && c.Generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (m *member) heard(now time.Time) { m.expiresAt = now.Add(millis(m.SessionTimeoutMillis)) }

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// Heartbeat keeps a member's session, and tells it of a rebalance.
func (g *Group) Heartbeat(c Caller, now time.Time) error {
	m, err := g.current(c)
	if err != nil {
		return err
	}
	if m.heard(now); g.state == Preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// CheckCommit fences a commit. One from outside any generation is allowed only without members.
func (g *Group) CheckCommit(c Caller, now time.Time) error {
	if c.Generation < 0 && g.state == Empty {
		return nil
	}
	m, err := g.current(c)
	if err != nil {
		return err
	}
	if g.state == Completing {
		return kerr.RebalanceInProgress
	}
	m.heard(now)
	return nil
}

// CheckPendingCommit fences a commit in a transaction. A producer that names no member is fenced by its
// epoch alone, and one that does may commit during a rebalance: its successor waits for the marker.
func (g *Group) CheckPendingCommit(c Caller, _ time.Time) error {
	if c.Generation < 0 && (g.state == Empty || c.MemberID == "" && c.InstanceID == nil) {
		return nil
	}
	_, err := g.current(c)
	return err
}

// Leave removes a member. An administrator may name a static one by its instance id alone.
func (g *Group) Leave(id string, instanceID *string, now time.Time) error {
	if _, ok := g.invited[id]; ok {
		delete(g.invited, id)
		g.tryCompleteJoin(now)
		return nil
	}
	if static := g.findStatic(instanceID); static != nil && id == "" {
		id = static.MemberID
	}
	m, err := g.identify(id, instanceID)
	if err == nil {
		g.expel(now, func(other *member) bool { return other == m })
	}
	return err
}

// Tick ends the sessions and the waits whose time has come.
func (g *Group) Tick(now time.Time) {
	for id, lapsesAt := range g.invited {
		if now.After(lapsesAt) {
			delete(g.invited, id)
		}
	}
	syncOverdue := g.state != Preparing && now.After(g.deadline)
	g.expel(now, func(m *member) bool {
		return m.joining == nil && m.syncing == nil && now.After(m.expiresAt) || syncOverdue && m.unsynced
	})
	g.tryCompleteJoin(now)
}

// expel rebalances without the members that must go, if there are any.
func (g *Group) expel(now time.Time, mustGo func(*member) bool) {
	if g.remove(mustGo) {
		g.rebalance(now)
	}
}

func (g *Group) remove(mustGo func(*member) bool) bool {
	before := len(g.members)
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		gone := mustGo(m)
		if gone {
			m.refuse(kerr.UnknownMemberID)
		}
		return gone
	})
	return len(g.members) < before
}

// Abandon answers all who wait, for a coordinator that gives the group up.
func (g *Group) Abandon() {
	for _, m := range g.members {
		m.refuse(kerr.NotCoordinator)
	}
}

func (m *member) refuse(err error) {
	m.answerJoin(RefusedJoin(m.MemberID, err))
	m.answerSync(RefusedSync(err))
}

func (m *member) answerJoin(resp *kmsg.JoinGroupResponse) {
	if reply := m.joining; reply != nil {
		m.joining = nil
		reply(resp)
	}
}

func (m *member) answerSync(resp *kmsg.SyncGroupResponse) {
	if reply := m.syncing; reply != nil {
		m.syncing = nil
		reply(resp)
	}
}

// RefusedJoin returns the reply for an error.
func RefusedJoin(memberID string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: refusal.Code(err), Generation: -1, MemberID: memberID}
}

// RefusedSync returns the reply for an error.
func RefusedSync(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: refusal.Code(err)}
}
