package controller

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/peer"
)

const (
	heartbeatTimeout = time.Second
	rpcTimeout       = 3 * time.Second
	snapshotCommands = 1024 // between snapshots, and kept in the log behind one
	cachedEntries    = 16
	forever          = 10 * 365 * 24 * time.Hour
)

// group is a running Raft member.
type group struct {
	*raft.Raft
	self      raft.ServerID
	transport *transport
	log       *store
	snapshots *snapshotStore
	admitted  uint64 // 0 once the log has reached that; belongs to Join
}

func newRaftConfig(id int32, logger *slog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = peer.RaftID(id)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, heartbeatTimeout
	c.SnapshotThreshold, c.TrailingLogs = snapshotCommands, snapshotCommands
	c.NoLegacyTelemetry, c.ShutdownOnRemove = true, false
	// Raft's errors are mostly about a broker that is down, several times a second.
	details := slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	c.Logger = hclog.FromStandardLogger(details, &hclog.LoggerOptions{Name: "raft", Level: hclog.Warn})
	return c
}

func startGroup(node *peer.Node, check func(peer.Greeting) error, machine *fsm, s *stores, logger *slog.Logger) (*group, error) {
	config := newRaftConfig(node.Self().ID, logger)
	cached, err := raft.NewLogCache(cachedEntries, s.log)
	if err == nil {
		err = s.snapshots.govern(cached)
	}
	if err != nil {
		return nil, err
	}
	g := &group{self: config.LocalID, log: s.log, snapshots: s.snapshots}
	if s.last < s.admitted {
		g.admitted, config.HeartbeatTimeout, config.ElectionTimeout = s.admitted, forever, forever
	}
	g.transport = &transport{incoming: make(chan raft.RPC), answered: make(chan raft.RPC, 1), closing: s.log.closing}
	g.transport.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: node.RaftStream(check), Logger: config.Logger, MaxPool: 2, MaxRPCsInFlight: 1, Timeout: rpcTimeout,
	})
	s.log.leads = func() bool { return g.transport.group.Load() != nil && g.State() == raft.Leader }
	if g.Raft, err = raft.NewRaft(config, machine, cached, s.log, s.snapshots, g.transport); err != nil {
		return nil, errors.Join(err, g.transport.Close())
	}
	g.transport.group.Store(g)
	go g.transport.deliver(g, s.admitted)
	return g, nil
}

// mayStand lets a new member stand for election once its log has reached its admission. The entries
// before that describe earlier groups, in one of which it may have been the only voter.
func (g *group) mayStand() bool {
	if g.admitted != 0 && g.LastIndex() >= g.admitted {
		timeouts := g.ReloadableConfig()
		timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = heartbeatTimeout, heartbeatTimeout
		if g.ReloadConfig(timeouts) == nil {
			g.admitted = 0
		}
	}
	return g.admitted == 0
}

func (g *group) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(g.self), Addr: []byte(g.self)}
}

func (g *group) servers() []raft.Server { return g.GetConfiguration().Configuration().Servers }

func (g *group) has(id raft.ServerID) bool {
	return slices.ContainsFunc(g.servers(), func(s raft.Server) bool { return s.ID == id })
}

func (g *group) voters() (ids []raft.ServerID) {
	for _, s := range g.servers() {
		if s.Suffrage == raft.Voter {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

var errUnanswered = errors.New("most of the members have not stored it in time; check their disks")

func (g *group) wait(future raft.Future) error { return g.waitFor(future, proposeWait) }

// waitFor returns the result of a future. After errUnanswered it may still succeed. Raft's own timeouts end
// only the wait for its queue: it waits for ever for followers that answer heartbeats and store nothing, and
// never answers a future that it had committed but not yet applied when it stopped.
func (g *group) waitFor(future raft.Future, limit time.Duration) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errUnanswered
	case <-g.log.closing:
		return raft.ErrRaftShutdown
	}
}

// verifyLeader fails unless most voters follow this member. Raft's own check, which needs no write, also
// counts the answers of members that have no vote.
func (g *group) verifyLeader() error {
	if slices.ContainsFunc(g.servers(), func(s raft.Server) bool { return s.Suffrage != raft.Voter }) {
		return g.wait(g.Barrier(proposeWait))
	}
	return g.wait(g.VerifyLeader())
}

// campaign starts an election now, as a leader that hands over would have this member do. If it
// fails, Raft's own timeout still comes.
func (g *group) campaign() {
	request := raft.TimeoutNowRequest{RPCHeader: g.header()}
	_ = g.transport.TimeoutNow(g.self, raft.ServerAddress(g.self), &request, new(raft.TimeoutNowResponse))
}

func (g *group) shutDown() error {
	close(g.log.closing)
	// Raft waits for its calls before it closes the transport, and a silent broker would hold them.
	stopped := g.Shutdown()
	return errors.Join(g.transport.Close(), stopped.Error())
}
