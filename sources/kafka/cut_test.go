package kafka

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// expectUpTo waits for the last of these bodies, and then wants exactly them, in order.
func (r *reader) expectUpTo(want ...string) {
	r.t.Helper()
	agenttest.WaitFor(r.t, want[len(want)-1], func() bool { return slices.Contains(sourcetest.Bodies(r.Events()), want[len(want)-1]) })
	if got := sourcetest.Bodies(r.Events()); !slices.Equal(got, want) {
		r.t.Errorf("group %q got %q, want %q", *r.settings.Group, got, want)
	}
}

func TestALogThatWasCutAndHasRegrownIsReadFromTheCut(t *testing.T) {
	t.Parallel()
	config := map[string]string{"min.insync.replicas": "1", "unclean.leader.election.enable": "true", "broker.session.timeout.ms": "2000"}
	maps.Copy(config, quickBroker)
	cluster := agenttest.StartCluster(t, 3, config)
	first, second := cluster.Broker(1), cluster.Broker(2)
	s := site{t, []string{cluster.Broker(3).Addr}}
	s.ask(&kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{first.ID, second.ID}}},
	}}})
	s.write(topic, 0, "a", "b")

	// This one runs throughout, and can't reach the second broker until the log has regrown.
	var apart atomic.Bool
	running := &relay{site: s, stateDir: t.TempDir()}
	live := s.reader()
	live.ExactlyOnce(&live.env, &running.ledger)
	live.settings.Endpoint, live.env.Broker, live.env.StateDir = kafkaclient.Endpoint{}, s.addrs[0], running.stateDir
	live.env.DialBroker = func(ctx context.Context, addr string) (net.Conn, error) {
		if addr == second.Addr && apart.Load() {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	live.start().await(2)
	once := func(group string) *reader {
		r := s.reader()
		r.settings.Group, r.env.Once = &group, true
		must(t, r.start().halt())
		r.stop()
		return r
	}

	apart.Store(true)
	second.Stop()
	s.write(topic, 0, "lost 1", "lost 2")
	live.await(4)
	once("level").expect("a", "b", "lost 1", "lost 2")
	once("passed").expect("a", "b", "lost 1", "lost 2")
	first.Stop()
	second.Start()
	s.write(topic, 0, "c", "d")
	level := once("level") // the log ends just at its offset
	s.write(topic, 0, "e")
	passed := once("passed")
	apart.Store(false)

	live.expectUpTo("a", "b", "lost 1", "lost 2", "c", "d", "e")
	passed.expectUpTo("c", "d", "e")
	for _, r := range []*reader{live, passed, level} {
		r.expectCount("rewound_partitions", 1, "topic=logs partition=0 offset=4 resuming_at=2")
	}
	level.expect("c", "d")
	once("level").expect("e") // the same offset was committed again, with its new epoch
	live.stop()
	running.expect("a", "b", "lost 1", "lost 2", "c", "d", "e")
}
