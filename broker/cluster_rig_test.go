package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/testrig"
)

// cluster is brokers 1 to n in this process.
type cluster struct {
	t       *testing.T
	configs map[int32]broker.Config
	running map[int32]*rig
}

func freeAddr(t testing.TB) string {
	port, err := testrig.ReservePort()
	must(t, err)
	t.Cleanup(port.Release)
	return port.Addr
}

// planCluster starts nothing.
func planCluster(t *testing.T, size int32, properties ...string) *cluster {
	c := &cluster{t, map[int32]broker.Config{}, map[int32]*rig{}}
	members := map[int32]string{}
	for id := int32(1); id <= size; id++ {
		members[id] = freeAddr(t)
		config := newConfig(t, properties...)
		config.ID, config.Listen, config.Members, config.Secret = id, freeAddr(t), members, "a secret for the tests"
		c.configs[id] = config
	}
	t.Cleanup(func() {
		var stops sync.WaitGroup
		for _, r := range c.running {
			stops.Go(func() { _ = r.broker.Close() }) // the rig's own clean-up reports an error
		}
		stops.Wait()
	})
	return c
}

func startCluster(t *testing.T, size int32, properties ...string) *cluster {
	c := planCluster(t, size, properties...)
	c.start(slices.Sorted(maps.Keys(c.configs))...)
	return c
}

func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		if c.running[id] == nil {
			c.running[id] = launch(c.t, c.configs[id])
		}
	}
	for _, id := range ids {
		r := c.running[id]
		eventually(c.t, fmt.Sprintf("broker %d to serve", id), func() bool { return r.log.has("the broker is serving") })
		r.conn = dial(c.t, r.broker.Addr())
	}
	for _, r := range c.running {
		eventually(c.t, "every broker to know the others", func() bool { return len(r.metadata().Brokers) >= len(c.running) })
	}
}

func (c *cluster) stop(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		must(c.t, c.running[id].broker.Close())
		delete(c.running, id)
	}
}

func (c *cluster) any() *rig { return c.running[slices.Min(slices.Collect(maps.Keys(c.running)))] }

func (c *conn) metadata() *kmsg.MetadataResponse {
	c.t.Helper()
	return c.ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse)
}

// createOn makes a topic of one partition.
func (c *cluster) createOn(name string, replicas []int32, properties ...string) {
	c.t.Helper()
	topic := newTopic(name, -1, properties...)
	topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	expectCode(c.t, "creating "+name, c.any().tryCreate(topic).ErrorCode, nil)
	c.await(name, replicas[0], replicas...)
}

// await waits until every broker sees this leader and this ISR, and returns the leader.
func (c *cluster) await(topic string, leader int32, isr ...int32) *rig {
	c.t.Helper()
	for _, r := range c.running {
		eventually(c.t, fmt.Sprintf("broker %d to lead %s with the ISR %v", leader, topic, isr), func() bool {
			p := r.describe(topic, false).Partitions
			return len(p) > 0 && p[0].Leader == leader && slices.Equal(slices.Sorted(slices.Values(p[0].ISR)), slices.Sorted(slices.Values(isr)))
		})
	}
	return c.running[leader]
}

// awaitLog waits until the leader has committed its log, and checks it.
func (r *rig) awaitLog(topic string, end int64, want string) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%s to end at %d", topic, end), func() bool { return listed(r.ask(listOffsetsRequest(topic, latest))).Offset == end })
	r.expectLog(topic, want)
}

func (c *conn) elect(topic string, electionType int8) int16 {
	c.t.Helper()
	req := &kmsg.ElectLeadersRequest{Version: 2, ElectionType: electionType, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	return c.ask(req).(*kmsg.ElectLeadersResponse).Topics[0].Partitions[0].ErrorCode
}

func (c *conn) move(topic string, replicas ...int32) int16 {
	c.t.Helper()
	req := &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
	}}
	return c.ask(req).(*kmsg.AlterPartitionAssignmentsResponse).Topics[0].Partitions[0].ErrorCode
}
