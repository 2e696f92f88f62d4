package controller

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

// leaderOf makes broker 1 the controller of a group of running members, and returns them all.
func leaderOf(t *testing.T, letters string) (*Controller, map[int32]*group) {
	var ids []int32
	for i := range letters {
		ids = append(ids, int32(i+1))
	}
	nodes, listeners := connectedNodes(t, ids...)
	members := map[int32]*group{}
	for _, id := range ids {
		members[id] = runMember(t, nodes[id], listeners[id], 1, []string{letters})
		if id != 1 {
			timeouts := members[id].ReloadableConfig()
			timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = forever, forever
			must(t, members[id].ReloadConfig(timeouts))
		}
	}
	members[1].campaign()
	for deadline := time.Now().Add(30 * time.Second); members[1].Barrier(0).Error() != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("broker 1 was not elected")
		}
	}
	c := &Controller{id: 1, node: nodes[1], fsm: newFSM(func(_, _ *metadata.Image, _ bool) {}), closing: t.Context()}
	c.group.Store(members[1])
	c.office.Store(new(office))
	return c, members
}

// A follower whose disk fails still answers heartbeats, so the leader stays, and commits nothing.
func TestTheControllersOwnProposalEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	c, members := leaderOf(t, "vv")
	stall(t, members[2])
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := c.Propose(ctx, metadata.Command{ReserveProducerIDs: &metadata.ReserveProducerIDs{Count: 1}})
		ended <- err
	}()
	select {
	case err := <-ended:
		if !errors.Is(err, kerr.RequestTimedOut) {
			t.Errorf("Propose returned %v", err)
		}
	case <-time.After(proposeWait / 2):
		t.Error("Propose is still waiting")
	}
}

// stall holds a member's main goroutine until the test ends, as a disk that hangs would.
func stall(t *testing.T, g *group) {
	busy := make(chan struct{})
	g.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if request, ok := o.Data.(raft.RequestVoteRequest); ok && request.Term == 0 {
			close(busy)
			<-t.Context().Done()
		}
		return false
	}))
	g.transport.handOver(raft.RPC{Command: &raft.RequestVoteRequest{RPCHeader: g.header()}, RespChan: make(chan raft.RPCResponse, 1)})
	<-busy
}

func TestMembersWithoutAVoteCannotConfirmTheController(t *testing.T) {
	t.Parallel()
	c, members := leaderOf(t, "vvn")
	if _, err := c.currentIndex(t.Context(), peer.Greeting{}, struct{}{}); err != nil {
		t.Errorf("with all members up: %v", err)
	}
	must(t, members[2].transport.Close())
	if c.CatchUp() {
		t.Error("a controller that reaches no other voter takes its metadata for current")
	}
}
