package controller

import (
	"testing"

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
