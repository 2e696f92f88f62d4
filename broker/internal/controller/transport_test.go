package controller

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/peer"
)

// scriptedLeader is broker 1, whose requests a test writes. Broker 2 follows it without a vote, and
// begins with one entry of term 1.
type scriptedLeader struct {
	*raft.NetworkTransport
	header   raft.RPCHeader
	follower *group
}

func newScriptedLeader(t *testing.T) scriptedLeader {
	nodes, listeners := connectedNodes(t, 1, 2)
	must(t, listeners[1].Close())
	follower := runMember(t, nodes[2], listeners[2], 1, []string{"vn"})
	caller, header := callerOf(t, nodes[1], peer.Standing{})
	return scriptedLeader{caller, header, follower}
}

func (l scriptedLeader) send(request raft.AppendEntriesRequest) bool {
	var reply raft.AppendEntriesResponse
	request.RPCHeader = l.header
	return l.AppendEntries("2", "2", &request, &reply) == nil && reply.Success
}

// Raft's main goroutine checks that it leads, and then reads the term for the entries that it writes.
func TestAHeartbeatChangesNoTermWhileRaftIsBusy(t *testing.T) {
	t.Parallel()
	l := newScriptedLeader(t)
	busy, release, answered := make(chan struct{}), make(chan struct{}), make(chan bool, 2)
	l.follower.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.RequestVoteRequest); ok {
			close(busy)
			<-release
		}
		return false
	}))
	go func() {
		answered <- l.RequestVote("2", "2", &raft.RequestVoteRequest{RPCHeader: l.header}, new(raft.RequestVoteResponse)) == nil
	}()
	<-busy
	if !l.send(raft.AppendEntriesRequest{Term: 1}) {
		t.Error("a busy follower does not answer its own leader")
	}
	go func() { answered <- l.send(raft.AppendEntriesRequest{Term: 2}) }()
	select {
	case ok := <-answered:
		answered <- ok
	case <-time.After(300 * time.Millisecond):
	}
	if term := l.follower.CurrentTerm(); term != 1 {
		t.Errorf("the term became %d in the middle of another request", term)
	}
	close(release)
	if first, second := <-answered, <-answered; !first || !second || l.follower.CurrentTerm() != 2 {
		t.Errorf("afterwards the answers are %v and %v, and the term is %d", first, second, l.follower.CurrentTerm())
	}
}
