package controller

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const resendGap = 50 * time.Millisecond

var errStalled = errors.New("this broker cannot write its Raft log")

// transport is Raft's own, with other rules for resending entries, for heartbeats and for who gets a vote.
type transport struct {
	*raft.NetworkTransport
	group    atomic.Pointer[group]
	incoming chan raft.RPC
	answered chan raft.RPC // room for one heartbeat that has had its reply, and that Raft has yet to see
	closing  <-chan struct{}
}

// AppendEntries sends entries again until they arrive, or are no longer this leader's to send. That spares
// a broker that returns the ten seconds to which Raft lets its back-off grow.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		g, err := t.group.Load(), errStalled
		if g == nil || !g.log.stalled.Load() {
			err = t.NetworkTransport.AppendEntries(id, target, request, reply)
		}
		if err == nil || heartbeat || g == nil || g.State() != raft.Leader || g.CurrentTerm() != request.Term || !g.has(id) {
			return err
		}
		time.Sleep(resendGap)
	}
}

// SetHeartbeatHandler declines Raft's handler, which changes the term beside the main goroutine. A deposed
// leader could then write entries in its successor's term, and the members' logs would differ for good.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.takeHeartbeat)
}

// takeHeartbeat leaves every change to Raft's main goroutine. A follower answers its own term at once, so
// that a slow disk does not cost the leader its lease.
func (t *transport) takeHeartbeat(rpc raft.RPC) {
	g, term := t.group.Load(), rpc.Command.(*raft.AppendEntriesRequest).Term
	if g == nil || g.State() != raft.Follower || g.CurrentTerm() != term {
		t.handOver(rpc)
		return
	}
	rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: g.header(), Term: term, LastLog: g.LastIndex(), Success: true}, nil)
	select {
	case t.answered <- raft.RPC{Command: rpc.Command, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

func (t *transport) handOver(rpc raft.RPC) {
	select {
	case t.incoming <- rpc:
	case <-t.closing:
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
		case rpc = <-t.answered:
		case <-t.closing:
			return
		}
		if candidate := candidateOf(rpc); candidate != nil && g.LastIndex() < admitted {
			rpc.Respond(nil, errors.New("this broker is still copying the metadata"))
			continue
		} else if candidate != nil {
			g.vouchFor(candidate)
		}
		if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
			g.fitToSnapshot(request)
		}
		t.handOver(rpc)
	}
}

// fitToSnapshot takes out of a request what the snapshot covers, which is committed and so agrees with every
// leader. The library looks for the previous entry in the log, unless the snapshot is the last thing it has.
// It would refuse the request, and be sent the same snapshot for ever.
func (g *group) fitToSnapshot(request *raft.AppendEntriesRequest) {
	// The library applies up to its own last entry, and those after the request's may be a deposed leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	snapshot := g.snapshots.meta()
	covered := request.PrevLogEntry < snapshot.Index || request.PrevLogEntry == snapshot.Index && request.PrevLogTerm == snapshot.Term
	if covered && g.AppliedIndex() >= snapshot.Index {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
		request.Entries = slices.DeleteFunc(request.Entries, func(entry *raft.Log) bool { return entry.Index <= snapshot.Index })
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
