package group

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

const session = 10 * time.Second

// client follows the protocol, at its own pace.
type client struct {
	Caller
	protocols []string
	waiting   bool
	joined    *kmsg.JoinGroupResponse // until it has synced
	assigned  bool
}

// world is a group with its clients and its log.
type world struct {
	t       interface{ Fatalf(string, ...any) }
	g       *Group
	now     time.Time
	ids     int
	clients []*client
	pending []Save
	stored  kmsg.GroupMetadataValue
}

func newWorld(t interface{ Fatalf(string, ...any) }, limits Limits) *world {
	return &world{t: t, g: New(limits), now: time.Unix(1e9, 0)}
}

func (w *world) newClient(instanceID *string, protocols ...string) *client {
	c := &client{Caller: Caller{InstanceID: instanceID}, protocols: protocols}
	w.clients = append(w.clients, c)
	return c
}

func (w *world) wait(c *client) (answered func(code int16)) {
	c.waiting, c.joined, c.assigned = true, nil, false
	done := false
	return func(code int16) {
		if done {
			w.t.Fatalf("a request was answered twice")
		}
		if done, c.waiting = true, false; code == kerr.UnknownMemberID.Code || code == kerr.FencedInstanceID.Code {
			c.MemberID = ""
		}
	}
}

func (w *world) join(c *client) {
	req := &kmsg.JoinGroupRequest{Version: 9, SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: 30_000, MemberID: c.MemberID, InstanceID: c.InstanceID, ProtocolType: "consumer"}
	for _, name := range c.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)})
	}
	answered := w.wait(c)
	w.ids++
	w.g.Join(Joiner{JoinGroupRequest: req, NewID: fmt.Sprint("m", w.ids), Reply: func(resp *kmsg.JoinGroupResponse) {
		if answered(resp.ErrorCode); resp.ErrorCode == kerr.MemberIDRequired.Code {
			c.MemberID = resp.MemberID
		} else if resp.ErrorCode == 0 {
			if c.MemberID, c.Generation, c.joined = resp.MemberID, resp.Generation, resp; !slices.Contains(c.protocols, *resp.Protocol) {
				w.t.Fatalf("%s was given the protocol %s", c.MemberID, *resp.Protocol)
			}
		}
	}}, w.now)
}

// sync checks that no member learns of an assignment that the next coordinator would not know.
func (w *world) sync(c *client) {
	req := &kmsg.SyncGroupRequest{Generation: c.Generation, MemberID: c.MemberID, InstanceID: c.InstanceID}
	for i, m := range c.joined.Members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: fmt.Append(nil, c.Generation, i)})
	}
	answered := w.wait(c)
	w.g.Sync(req, func(resp *kmsg.SyncGroupResponse) {
		answered(resp.ErrorCode)
		c.assigned = resp.ErrorCode == 0
		known := slices.ContainsFunc(w.stored.Members, func(m kmsg.GroupMetadataValueMember) bool {
			return m.MemberID == req.MemberID && slices.Equal(m.Assignment, resp.MemberAssignment)
		})
		if c.assigned && (!known || w.stored.Generation != req.Generation) {
			w.t.Fatalf("%s got %q in generation %d, and the log has %+v", req.MemberID, resp.MemberAssignment, req.Generation, w.stored)
		}
	}, w.now)
}

func (w *world) step(c *client) {
	switch {
	case c.waiting:
	case c.joined != nil:
		w.sync(c)
	case !c.assigned || w.g.Heartbeat(c.Caller, w.now) != nil:
		w.join(c)
	}
}

// store ends the oldest save. One that fails may have reached the log all the same.
func (w *world) store(err error, reachesLog bool) {
	if w.pending = append(w.pending, w.g.TakeSaves()...); len(w.pending) > 0 {
		save := w.pending[0]
		if w.pending = w.pending[1:]; err == nil || reachesLog {
			w.stored = save.Record
		}
		save.Done(err, w.now)
	}
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.g.Tick(w.now)
}

func (w *world) settle() {
	for range 200 {
		for _, c := range w.clients {
			w.step(c)
		}
		w.store(nil, true)
		w.pass(time.Second)
	}
	for _, c := range w.clients {
		if !c.assigned || c.Generation != w.g.generation || w.g.State() != Stable || len(w.g.members) != len(w.clients) {
			w.t.Fatalf("the group is %s with %d members, and one of %d clients is %+v", w.g.State(), len(w.g.members), len(w.clients), c)
		}
	}
}

func TestAGroupSettlesWhateverItsMembersAndItsCoordinatorsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{InitialDelay: rapid.SampledFrom([]time.Duration{0, 3 * time.Second}).Draw(t, "delay"), MaxSize: 1000}
		w := newWorld(t, limits)
		w.newClient(nil, "range")
		w.newClient(nil, "sticky", "range")
		w.newClient(new("a"), "sticky", "range")
		w.newClient(new("b"), "range", "sticky")
		pick := func() int { return rapid.IntRange(0, len(w.clients)-1).Draw(t, "client") }
		step := func(*rapid.T) { w.step(w.clients[pick()]) }
		t.Repeat(map[string]func(*rapid.T){
			"step": step, "step again": step, "and again": step,
			"all step": func(*rapid.T) {
				for _, c := range w.clients {
					w.step(c)
				}
			},
			"store": func(*rapid.T) { w.store(nil, true) },
			"fail":  func(t *rapid.T) { w.store(kerr.CoordinatorNotAvailable, rapid.Bool().Draw(t, "stored")) },
			"time":  func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
			"leave": func(*rapid.T) { c := w.clients[pick()]; _ = w.g.Leave(c.MemberID, c.InstanceID, w.now) },
			"crash": func(*rapid.T) {
				i := pick()
				w.clients[i] = &client{Caller: Caller{InstanceID: w.clients[i].InstanceID}, protocols: w.clients[i].protocols}
			},
			"fail over": func(*rapid.T) {
				w.g.Abandon()
				w.g, w.pending = Restore(limits, w.stored, w.now), nil
			},
		})
		w.settle()
	})
}

func TestANewCoordinatorAsksTheMembersBeforeItRefusesAnotherProtocol(t *testing.T) {
	limits := Limits{MaxSize: 2}
	w := newWorld(t, limits)
	w.newClient(nil, "sticky", "range")
	w.settle()
	w.g = Restore(limits, w.stored, w.now)
	w.newClient(nil, "range")
	if w.settle(); w.g.protocol != "range" {
		t.Errorf("the protocol is %s", w.g.protocol)
	}
}

func TestMembersThatComeWithinTheInitialDelayShareOneRebalance(t *testing.T) {
	w := newWorld(t, Limits{InitialDelay: 3 * time.Second, MaxSize: 3})
	for range 3 {
		c := w.newClient(nil, "range")
		w.join(c)
		w.join(c)
		w.pass(2 * time.Second)
	}
	if w.settle(); w.g.generation != 1 {
		t.Errorf("the group is in generation %d", w.g.generation)
	}
	surplus := w.newClient(nil, "range")
	if w.join(surplus); surplus.MemberID != "" {
		t.Errorf("a fourth member of three got the id %s", surplus.MemberID)
	}
}

func TestAnOffsetExpiresOnlyOnceNobodyHasConsumedItsTopicForLong(t *testing.T) {
	w := newWorld(t, Limits{MaxSize: 1})
	old := kmsg.OffsetCommitValue{CommitTimestamp: w.now.Add(-2 * time.Hour).UnixMilli()}
	var got []bool
	note := func(topic string) { got = append(got, w.g.Expiry(time.Hour, w.now)(topic, old)) }
	note("t") // a group that never had members
	c := w.newClient(nil, "range")
	w.settle()
	note("t")
	note("dropped")
	_ = w.g.Leave(c.MemberID, nil, w.now)
	note("t")
	w.pass(time.Hour)
	note("t")
	if want := []bool{true, false, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
