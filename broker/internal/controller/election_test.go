package controller

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

// connectedNodes returns nodes that know each other's ports. Nothing answers on those yet.
func connectedNodes(t *testing.T, ids ...int32) (map[int32]*peer.Node, map[int32]net.Listener) {
	nodes, listeners, members := map[int32]*peer.Node{}, map[int32]net.Listener{}, map[int32]string{}
	for _, id := range ids {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		listeners[id], members[id] = listener, listener.Addr().String()
	}
	for _, id := range ids {
		node, err := peer.New(peer.Config{ID: id, Members: members, Secret: "a secret for the tests", Protocols: Protocols, Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		nodes[id] = node
	}
	return nodes, listeners
}

// groupOf has a letter for each broker from 1 on: "v" votes, "n" does not, and "-" is no member.
func groupOf(letters string) (group raft.Configuration) {
	for i, letter := range letters {
		if suffrage, ok := map[rune]raft.ServerSuffrage{'v': raft.Voter, 'n': raft.Nonvoter}[letter]; ok {
			id := peer.RaftID(int32(i + 1))
			group.Servers = append(group.Servers, raft.Server{Suffrage: suffrage, ID: id, Address: raft.ServerAddress(id)})
		}
	}
	return group
}

func anybody(peer.Greeting) error { return nil }

// callerOf returns a transport with which node says what a test wants.
func callerOf(t *testing.T, node *peer.Node, standing peer.Standing) (*raft.NetworkTransport, raft.RPCHeader) {
	node.Serve(nil, func() peer.Standing { return standing })
	caller, id := raft.NewNetworkTransport(node.RaftStream(anybody), 1, time.Minute, io.Discard), []byte(peer.RaftID(node.Self().ID))
	t.Cleanup(func() { must(t, caller.Close()) })
	return caller, raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

// runMember starts Raft on a log that holds these groups.
func runMember(t *testing.T, node *peer.Node, listener net.Listener, admitted uint64, history []string, prepare ...func(*store)) *group {
	logger := slog.New(slog.DiscardHandler)
	s, err := createStores(t.TempDir(), node.Self().ID, admitted, logger)
	must(t, err)
	must(t, s.log.SetUint64([]byte(termKey), 1))
	for _, letters := range history {
		s.last++
		must(t, s.log.StoreLog(&raft.Log{Index: s.last, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(groupOf(letters))}))
	}
	for _, change := range prepare {
		change(s.log)
	}
	node.Serve(listener, func() peer.Standing { return peer.Standing{} })
	g, err := startGroup(node, anybody, newFSM(func(_, _ *metadata.Image, _ bool) {}), s, logger)
	must(t, err)
	t.Cleanup(func() {
		must(t, g.shutDown())
		must(t, node.Close())
		must(t, s.log.Close())
	})
	return g
}

// Broker 1 has committed the history with broker 3, and is gone. Broker 2 has only the beginning.
func TestAMemberVotesForOneWhosePromotionItHasMissed(t *testing.T) {
	t.Parallel()
	history := []string{"vv-", "vvn", "vvv"}
	for name, known := range map[string]int{"its promotion": 2, "its admission too": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, listeners := connectedNodes(t, 2, 3)
			runMember(t, nodes[2], listeners[2], 1, history[:known])
			ahead := runMember(t, nodes[3], listeners[3], 2, history)
			select {
			case <-ahead.LeaderCh():
			case <-time.After(30 * time.Second):
				t.Fatal("two voters of three elect nobody")
			}
		})
	}
}

// Broker 3 has missed that broker 2 was wiped, and counts on a vote that would know nothing of later entries.
func TestAMemberCastsNoVoteBeforeItsLogReachesItsAdmission(t *testing.T) {
	t.Parallel()
	for admitted, want := range map[uint64]bool{1: true, 9: false} {
		nodes, listeners := connectedNodes(t, 2, 3)
		must(t, listeners[3].Close())
		runMember(t, nodes[2], listeners[2], admitted, []string{"v--"})
		stale, header := callerOf(t, nodes[3], peer.Standing{})
		var vote raft.RequestVoteResponse
		err := stale.RequestVote("2", "2", &raft.RequestVoteRequest{RPCHeader: header, Term: 2, LastLogIndex: 5, LastLogTerm: 1}, &vote)
		if vote.Granted != want {
			t.Errorf("admitted at index %d, with one entry: the vote is %v, and the error %v", admitted, vote.Granted, err)
		}
	}
}

func TestRaftRefusesTheDataDirectoryOfARemovedBroker(t *testing.T) {
	t.Parallel()
	nodes, listeners := connectedNodes(t, 2)
	removed, leaving := peer.Greeting{ID: 3, DirectoryID: uuid.New()}, peer.Greeting{ID: 1, DirectoryID: uuid.New()}
	c := &Controller{
		node: nodes[2], fsm: newFSM(func(_, _ *metadata.Image, _ bool) {}), stores: &stores{admitted: 1},
		storedBrokers: &metadata.Image{Index: 9, Removed: map[int32]uuid.UUID{3: removed.DirectoryID, 1: leaving.DirectoryID}},
	}
	c.group.Store(runMember(t, nodes[2], listeners[2], 1, []string{"vv-"}))
	if c.checkPartner(removed) == nil {
		t.Error("a removed broker may ask for votes")
	}
	must(t, c.checkPartner(leaving))                                       // Raft needs it to take it out
	must(t, c.checkPartner(peer.Greeting{ID: 3, DirectoryID: uuid.New()})) // it was added anew
}

// Until a founder has a cluster id, a cluster that lists its address does not look foreign. Both logs
// begin with the same terms, so Raft would take one for the beginning of the other.
func TestAFounderTakesNoEntriesFromTheClusterThatItOnceBelongedTo(t *testing.T) {
	t.Parallel()
	nodes, listeners := connectedNodes(t, 1, 2)
	must(t, listeners[2].Close())
	config := newConfig(t)
	config.Node, config.Listener, config.SessionTimeout = nodes[1], listeners[1], time.Minute
	founder, err := Open(config)
	must(t, err)
	defer func() { must(t, founder.Close()) }()
	blank := nodes[2].Self()
	must(t, founder.start(t.Context(), survey{fellows: []peer.Greeting{blank}}, nil, nil))

	old, header := callerOf(t, nodes[2], peer.Standing{ClusterID: "older", Members: 3, Index: 50, Controller: true})
	heartbeat := raft.AppendEntriesRequest{RPCHeader: header, Term: 7}
	if err := old.AppendEntries("1", "1", &heartbeat, new(raft.AppendEntriesResponse)); err == nil {
		t.Errorf("the founder follows the other cluster's controller, in term %d", founder.group.Load().CurrentTerm())
	}
}
