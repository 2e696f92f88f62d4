package coordinator

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
)

const (
	// maxGroups is the limit for each partition of the offsets topic.
	maxGroups = 10_000
	// maxProtocols is the limit on the assignors that one member offers.
	maxProtocols = 100
	// idPrefixBytes of a client's name begin its member id.
	idPrefixBytes = 255

	firstNamingSync = 5 // it names the protocol
)

// withGroup calls act under the group's lock, and then stores what the group wants saved. If there is
// no such group it returns missing or, if that is nil, creates one.
func (c *Coordinator) withGroup(name string, missing error, act func(*shard, *entry, time.Time) error) error {
	s, err := c.shardOf(name)
	if err != nil {
		return err
	}
	return s.locked(func(now time.Time) error {
		switch {
		case s.entries[name] != nil:
		case missing != nil:
			return missing
		case len(s.entries) >= maxGroups:
			s.complaints.Do(func() {
				s.log.Logger.Warn("refused a new group: its partition of the offsets topic has the most that it may", "group", name, "limit", maxGroups)
			})
			return kerr.PolicyViolation
		default:
			if err := s.grow(name, entryBytes+len(name), newGroupsRoomBytes); err != nil {
				return err
			}
		}
		e := s.entryOf(name)
		defer s.store(name, e)
		return act(s, e, now)
	})
}

// withMembers is withGroup for a request about membership, which needs a group with a name.
func (c *Coordinator) withMembers(name string, missing error, act func(*shard, *entry, time.Time) error) error {
	if name == "" {
		return kerr.InvalidGroupID
	}
	return c.withGroup(name, missing, act)
}

// Join waits for the rebalance, or until ctx ends.
func (c *Coordinator) Join(ctx context.Context, req *kmsg.JoinGroupRequest, clientID, clientHost string) *kmsg.JoinGroupResponse {
	if err := c.checkJoin(req); err != nil {
		return group.RefusedJoin(req.MemberID, err)
	}
	for i, p := range req.Protocols {
		req.Protocols[i] = kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)} // its tags share the frame too
	}
	prefix, missing := clientID, error(nil)
	if req.InstanceID != nil {
		prefix = *req.InstanceID
	}
	if req.MemberID != "" {
		missing = kerr.UnknownMemberID
	}
	answer := make(chan *kmsg.JoinGroupResponse, 1)
	err := c.withMembers(req.Group, missing, func(s *shard, e *entry, now time.Time) error {
		joiner := group.Joiner{
			JoinGroupRequest: req, ClientID: clientID, ClientHost: clientHost, NewID: newMemberID(prefix),
			Reply: func(resp *kmsg.JoinGroupResponse) { answer <- resp },
		}
		return s.growMembers(req.Group, e, e.JoinGrowth(joiner), func() { e.Join(joiner, now) })
	})
	return await(ctx, answer, err, func(err error) *kmsg.JoinGroupResponse { return group.RefusedJoin(req.MemberID, err) })
}

func newMemberID(prefix string) string {
	return string(bytes.ToValidUTF8([]byte(prefix[:min(len(prefix), idPrefixBytes)]), nil)) + "-" + uuid.NewString()
}

func (c *Coordinator) checkJoin(req *kmsg.JoinGroupRequest) error {
	// The stored record has two bytes for the length of each name.
	tooLong := func(name string) bool { return len(name) > math.MaxInt16 }
	switch session := int64(req.SessionTimeoutMillis); {
	case req.Group == "":
		return kerr.InvalidGroupID
	case session < c.Settings.MinSessionMs || session > c.Settings.MaxSessionMs:
		return kerr.InvalidSessionTimeout
	case len(req.Protocols) > maxProtocols || tooLong(req.ProtocolType) || req.InstanceID != nil && tooLong(*req.InstanceID) ||
		slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return tooLong(p.Name) }):
		return kerr.InvalidRequest
	}
	return nil
}

// Sync waits for the leader's assignment to be stored, or until ctx ends.
func (c *Coordinator) Sync(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if req.Version >= firstNamingSync && (req.ProtocolType == nil || req.Protocol == nil) {
		return group.RefusedSync(kerr.InconsistentGroupProtocol)
	}
	for i, a := range req.GroupAssignment {
		req.GroupAssignment[i].MemberAssignment = bytes.Clone(a.MemberAssignment)
	}
	answer := make(chan *kmsg.SyncGroupResponse, 1)
	err := c.withMembers(req.Group, kerr.UnknownMemberID, func(s *shard, e *entry, now time.Time) error {
		return s.growMembers(req.Group, e, e.SyncGrowth(req), func() {
			e.Sync(req, func(resp *kmsg.SyncGroupResponse) { answer <- resp }, now)
		})
	})
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = kerr.RebalanceInProgress // old clients know no other way to go on
	}
	return await(ctx, answer, err, group.RefusedSync)
}

func await[Response any](ctx context.Context, answer chan Response, err error, refuse func(error) Response) Response {
	switch {
	case err != nil:
		return refuse(err)
	case len(answer) > 0:
		return <-answer
	}
	select {
	case resp := <-answer:
		return resp
	case <-ctx.Done():
		return refuse(kerr.NotCoordinator)
	}
}

// Heartbeat keeps a member's session.
func (c *Coordinator) Heartbeat(name string, caller group.Caller) error {
	return c.withMembers(name, kerr.UnknownMemberID, func(_ *shard, e *entry, now time.Time) error { return e.Heartbeat(caller, now) })
}

// Leave returns the result for each member.
func (c *Coordinator) Leave(name string, members []kmsg.LeaveGroupRequestMember) ([]error, error) {
	results := slices.Repeat([]error{kerr.UnknownMemberID}, len(members))
	err := c.withMembers(name, kerr.UnknownMemberID, func(_ *shard, e *entry, now time.Time) error {
		for i, m := range members {
			results[i] = e.Leave(m.MemberID, m.InstanceID, now)
		}
		return nil
	})
	if errors.Is(err, kerr.UnknownMemberID) {
		err = nil
	}
	return results, err
}
