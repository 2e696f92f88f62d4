package controller

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const resendGap = 50 * time.Millisecond

// transport is Raft's own, with other rules for resending entries and for who gets a vote.
type transport struct {
	*raft.NetworkTransport
	group    atomic.Pointer[group]
	incoming chan raft.RPC
}

// AppendEntries sends entries again until they arrive, or are no longer this leader's to send. That spares
// a broker that returns the ten seconds to which Raft lets its back-off grow.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		g := t.group.Load()
		if err == nil || heartbeat || g == nil || g.State() != raft.Leader || g.CurrentTerm() != request.Term || !g.has(id) {
			return err
		}
		time.Sleep(resendGap)
	}
}

// Consumer yields what deliver passes on.
func (t *transport) Consumer() <-chan raft.RPC { return t.incoming }

// deliver hands the other members' requests to Raft, until that stops. A new member casts no vote before its
// log has reached its admission: only a candidate that takes it for the broker which it replaces would ask.
func (t *transport) deliver(g *group, admitted uint64) {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-g.log.closing:
			return
		}
		if candidate := candidateOf(rpc); candidate != nil && g.LastIndex() < admitted {
			rpc.Respond(nil, errors.New("this broker is still copying the metadata"))
			continue
		} else if candidate != nil {
			g.vouchFor(candidate)
		}
		select {
		case t.incoming <- rpc:
		case <-g.log.closing:
		}
	}
}

// candidateOf returns nil unless rpc asks for a vote.
func candidateOf(rpc raft.RPC) *raft.RPCHeader {
	switch request := rpc.Command.(type) {
	case *raft.RequestPreVoteRequest:
		return &request.RPCHeader
	case *raft.RequestVoteRequest:
		return &request.RPCHeader
	}
	return nil
}

// vouchFor has a candidate judged by its term and its log alone, as Raft's rules want. The library also
// refuses one that is no voter by this member's log, so a member that has missed a promotion could block
// every election. The id serves only that check: the vote is recorded for the candidate's address.
func (g *group) vouchFor(candidate *raft.RPCHeader) {
	if voters := g.voters(); len(voters) > 0 && !slices.Contains(voters, raft.ServerID(candidate.ID)) {
		candidate.ID = []byte(voters[0])
	}
}
