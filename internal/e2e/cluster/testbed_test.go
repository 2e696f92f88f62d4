//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/powercut"
)

const (
	copies         = 3
	sessionTimeout = 2 * time.Second
	diskBytes      = 64 << 20
	shortSegment   = 16 << 10
)

// quickFailover keeps faults short.
var quickFailover = map[string]string{
	"broker.session.timeout.ms":               fmt.Sprint(sessionTimeout.Milliseconds()),
	"replica.lag.time.max.ms":                 fmt.Sprint(sessionTimeout.Milliseconds()),
	"leader.imbalance.check.interval.seconds": "1",
	"group.min.session.timeout.ms":            fmt.Sprint(sessionTimeout.Milliseconds()),
	"offsets.topic.num.partitions":            "3",
	"transaction.state.log.num.partitions":    "3",

	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
}

// Even the long segments are small, since the watched disks copy a file at each of its fsyncs.
var topics = []struct {
	name                     string
	partitions, segmentBytes int
}{{"short", 3, shortSegment}, {"long", 2, 256 << 10}}

// member is a broker with its disk.
type member struct {
	*agenttest.Broker
	power *powercut.Disk
	disk  *faultrig.SmallDisk // nil where the system allows none
	up    bool                // as far as the test has had its way
}

// testbed is three brokers whose power, disks and network can fail, and their clients.
type testbed struct {
	*workload
	t       *testing.T
	cluster *agenttest.Cluster
	members []*member
	network *network
}

func startTestbed(t *testing.T, smallDisks bool) *testbed {
	b := &testbed{t: t, cluster: agenttest.NewCluster(t, copies, quickFailover)}
	b.network = newNetwork(t, b.cluster.Brokers)
	for _, broker := range b.cluster.Brokers {
		b.members = append(b.members, newMember(t, broker, smallDisks))
	}
	b.start(b.members...)
	b.cluster.AwaitInSync()
	var partitions []partition
	for _, topic := range topics {
		agenttest.CreateTopic(t, b.members[0].Addr, topic.name, topic.partitions, copies, map[string]string{"segment.bytes": fmt.Sprint(topic.segmentBytes)})
		for index := range int32(topic.partitions) {
			partitions = append(partitions, partition{topic.name, index})
		}
	}
	agenttest.CreateTopic(t, b.members[0].Addr, movedTopic, len(moverOutputs), copies, map[string]string{"segment.bytes": fmt.Sprint(shortSegment)})
	b.cluster.AwaitInSync()
	b.workload = startWorkload(t, b.cluster.Addrs(), partitions)
	return b
}

func newMember(t *testing.T, broker *agenttest.Broker, smallDisk bool) *member {
	m := &member{Broker: broker}
	if smallDisk {
		m.disk = faultrig.MountSmallDisk(t, diskBytes)
		m.DataDir = filepath.Join(m.disk.Dir, "data")
		must(t, os.Mkdir(m.DataDir, 0o700))
	}
	m.power = powercut.Watch(t, m.DataDir)
	m.Command = m.power.Command
	return m
}

func (b *testbed) start(members ...*member) {
	for _, m := range members {
		m.Start()
		m.up = true
		b.network.setUp(m.ID, true)
	}
}

// end ends a broker's run in some way, which must not hide that it had ended by itself.
func (b *testbed) end(m *member, way func()) {
	b.expectRunning()
	way()
	m.up = false
	b.network.setUp(m.ID, false)
}

func (b *testbed) kill(m *member) { b.end(m, func() { m.power.Kill(m) }) }

func (b *testbed) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(b.members), func(other *member) bool { return other == m })
}

func (b *testbed) expectRunning() {
	for _, m := range b.members {
		if m.up && m.Exited() {
			b.t.Fatalf("%v exited by itself, with status %d", m, m.Wait())
		}
	}
}

// await waits for a condition, but not for a broker that has exited.
func (b *testbed) await(what string, missing func() error) {
	b.t.Helper()
	agenttest.WaitUntilNil(b.t, what, func() error {
		b.expectRunning()
		return missing()
	})
}

// awaitClients gives up after a complaint, since its client may have stopped for good. The audit still
// follows, and tells what was behind the complaint.
func (b *testbed) awaitClients(what string, missing func() error) {
	b.t.Helper()
	b.await(what, func() error {
		if b.complaint() != nil {
			return nil
		}
		return missing()
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
