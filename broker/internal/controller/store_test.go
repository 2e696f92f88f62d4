package controller

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/peer"
)

// Broker 2 voted for broker 3 in term 1, and failed between the two writes of a vote for another in term 2.
func TestHalfAVoteIsNoVoteForTheLastCandidate(t *testing.T) {
	t.Parallel()
	nodes, listeners := connectedNodes(t, 2, 3)
	must(t, listeners[3].Close())
	runMember(t, nodes[2], listeners[2], 1, []string{"vnv", "vvv"}, func(s *store) {
		must(t, s.SetUint64([]byte(voteTermKey), 1))
		must(t, s.Set([]byte("LastVoteCand"), []byte("3")))
		if term, _ := s.GetUint64([]byte(voteTermKey)); term != 1 {
			t.Errorf("a whole vote is saved with the term %d", term)
		}
		must(t, s.SetUint64([]byte(termKey), 2))
		must(t, s.SetUint64([]byte(voteTermKey), 2))
	})
	behind, header := callerOf(t, nodes[3], peer.Standing{})
	var vote raft.RequestVoteResponse
	must(t, behind.RequestVote("2", "2", &raft.RequestVoteRequest{RPCHeader: header, Term: 2, LastLogIndex: 1, LastLogTerm: 1}, &vote))
	if vote.Granted {
		t.Error("a candidate that lacks entries got the vote")
	}
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for late, tick := time.After(30*time.Second), time.Tick(5*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-late:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestALeaderThatCannotStoreAChangeOfMembersGivesWayAndDoesNotKeepIt(t *testing.T) {
	t.Parallel()
	nodes, listeners := connectedNodes(t, 1, 2, 3)
	var full atomic.Int32 // which broker has a full disk
	var members []*Controller
	for id, node := range nodes {
		g := runMember(t, node, listeners[id], 1, []string{"vvv"}, func(s *store) {
			s.write = func(entries []*raft.Log) error {
				if full.Load() == id {
					return syscall.ENOSPC
				}
				return s.BoltStore.StoreLogs(entries)
			}
		})
		// With no brokers in its image, the office has no duties.
		c := &Controller{id: id, node: node, logger: slog.New(slog.DiscardHandler), fsm: newFSM(nil), closing: t.Context()}
		c.group.Store(g)
		c.running.Go(func() { c.holdOffices(g) })
		t.Cleanup(c.running.Wait)
		members = append(members, c)
	}
	var first *Controller
	inOffice := func() []*Controller {
		return slices.DeleteFunc(slices.Clone(members), func(c *Controller) bool { return c.office.Load() == nil })
	}
	waitUntil(t, "there is a controller", func() bool {
		if all := inOffice(); len(all) > 0 {
			first = all[0]
		}
		return first != nil
	})
	g := first.group.Load()
	full.Store(first.id)
	g.AddNonvoter("4", "4", 0, 0)
	waitUntil(t, "another is the only controller", func() bool { all := inOffice(); return len(all) == 1 && all[0] != first })
	full.Store(0)
	waitUntil(t, "all have the same members", func() bool {
		return g.State() == raft.Follower && !slices.ContainsFunc(members, func(c *Controller) bool { return c.group.Load().has("4") != g.has("4") })
	})
}
