//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

// await waits for a condition, but not for a broker that has exited or a client that has complained.
func (b *testbed) await(what string, missing func() error) {
	b.t.Helper()
	agenttest.WaitUntilNil(b.t, what, func() error {
		b.expectRunning()
		must(b.t, b.complaint())
		return missing()
	})
}

// audit ends the clients' work and the brokers, and judges every partition.
func (b *testbed) audit() {
	b.stopProducing()
	b.await("the last acknowledgements", b.unansweredRecords)
	b.await("every replica to be in sync", b.cluster.OutOfSync)
	b.await("the replicas to end at one offset", b.unevenReplicas)
	const finalReader = "the final reader"
	b.consumeWithFranz(b.ctx, finalReader, b.partitions...)
	for _, p := range b.partitions {
		for _, consumer := range append([]string{finalReader}, consumers...) {
			b.awaitReader(consumer, p, b.storedEnd(b.members[0], p))
		}
	}
	for _, m := range b.members {
		b.end(m, m.Stop)
		if line := regexp.MustCompile(`.*(panic|fatal error).*`).FindString(m.Log()); line != "" {
			b.t.Errorf("%v logged: %s", m, line)
		}
	}
	for _, p := range b.partitions {
		b.with(p, func(t *trace) {
			t.log = t.reads[finalReader]
			delete(t.reads, finalReader)
			b.judge(p, t)
		})
	}
}

func (b *testbed) judge(p partition, t *trace) {
	for _, m := range b.members {
		var err error
		t.replicas[m.ID], err = replica{m.DataDir, p}.read()
		must(b.t, err)
	}
	if found := check(t); len(found) > 0 {
		b.t.Errorf("%v: %v", p, found)
	}
	b.t.Logf("%v: checked %d records in %d batches, and %d answers for latest, up to leader epoch %d",
		p, len(t.log), len(t.replicas[1]), len(t.latests), t.latests[len(t.latests)-1].epoch)
}

func (b *testbed) awaitReader(consumer string, p partition, end int64) {
	b.await(fmt.Sprintf("%s to read %v", consumer, p), b.passing(p, consumer,
		func(*trace) int64 { return end - 2 },
		func(t *trace) int64 { return last(t.reads[consumer]).offset }))
}

func (b *testbed) unansweredRecords() error {
	for _, p := range b.partitions {
		for _, producer := range idempotentProducers {
			if count := b.unanswered(p, producer); count > 0 {
				return fmt.Errorf("%s waits for %d on %v", producer, count, p)
			}
		}
	}
	return nil
}

func (b *testbed) unevenReplicas() error {
	for _, p := range b.partitions {
		for _, m := range b.members[1:] {
			if end, want := b.storedEnd(m, p), b.storedEnd(b.members[0], p); end != want || end < 0 {
				return fmt.Errorf("%v ends at %d on %v, and at %d on %v", p, end, m, want, b.members[0])
			}
		}
	}
	return nil
}

// storedEnd returns the offset after a replica's last batch, or -1 if that can't be told.
func (b *testbed) storedEnd(m *member, p partition) int64 {
	batches, err := replica{m.DataDir, p}.read()
	if err != nil || len(batches) == 0 {
		return -1
	}
	return batches[len(batches)-1].end()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
