//go:build interop

package interop

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	nodes         = 3
	failoverTopic = "numbered"
)

func TestLinesArriveOnceAndInOrderWhileLeadersStopAndDie(t *testing.T) {
	cluster, err := apachekafka.Start(apachekafka.Config{Nodes: nodes})
	must(t, err)
	t.Cleanup(cluster.Close)
	agenttest.CreateTopic(t, cluster.Addr(), failoverTopic, nodes, nodes, map[string]string{"min.insync.replicas": "2"})
	// Small batches keep several requests in flight at the moment of each fault.
	in := newInbox(t, mainJob("wal", failoverTopic, brokers(cluster.Addrs()...)+"key = event.body\nbatch_size = \"2KiB\""))
	agent := agenttest.Start(t, in.pipeline)
	stopFeeding := feed(t, in, cluster.Addrs())

	w := watcher{t, cluster.Addrs()}
	stop := func(node *apachekafka.Node) { must(t, node.Stop()) }
	for _, fault := range []func(*apachekafka.Node){stop, (*apachekafka.Node).Kill, (*apachekafka.Node).Kill} {
		w.awaitDelivery()
		leader := cluster.Node(w.awaitFullISR())
		fault(leader)
		w.awaitDelivery()
		must(t, leader.Start())
	}
	lines := stopFeeding()
	w.awaitFullISR()
	agenttest.AwaitRecords(t, cluster.Addr(), failoverTopic, len(lines))
	agent.Stop()

	want := make([][]string, nodes)
	for _, line := range lines {
		partition := kafkaclient.PartitionForKey([]byte(line), nodes)
		want[partition] = append(want[partition], line)
	}
	for partition, records := range agenttest.ReadTopic(t, cluster.Addr(), failoverTopic) {
		expectLines(t, fmt.Sprint("partition ", partition), records.Values(), want[partition])
	}
}

// feed keeps dropping files of numbered lines until stop, which returns them all. It stays a bounded
// way ahead of the topic, so that a slow machine is left with no more to catch up on than a fast one.
func feed(t *testing.T, in *inbox, addrs []string) (stop func() []string) {
	const linesPerFile, mostAhead, pace = 400, 40_000, 100 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	var feeder sync.WaitGroup
	var lines []string
	feeder.Go(func() {
		arrived, asked := 0, 0
		for ticks := time.Tick(pace); ctx.Err() == nil; <-ticks {
			if len(lines) >= arrived+mostAhead {
				asked++ // in turns, since any node may be down
				arrived = max(arrived, agenttest.CountRecords(t, addrs[asked%len(addrs)], failoverTopic))
				continue
			}
			more := numberedLines(len(lines), linesPerFile)
			if err := in.drop(joinLines(more)); err != nil {
				t.Error(err)
				return
			}
			lines = append(lines, more...)
		}
	})
	t.Cleanup(feeder.Wait)
	return func() []string {
		cancel()
		feeder.Wait()
		return lines
	}
}

// watcher follows partition 0, whose leaders the test takes down.
type watcher struct {
	t     *testing.T
	addrs []string
}

// await asks through a new client each time, so that no answer comes from a cache.
func (w watcher) await(what string, condition func(sarama.Client) bool) {
	w.t.Helper()
	agenttest.WaitFor(w.t, what, func() bool {
		client, err := sarama.NewClient(w.addrs, kafkaclient.Access{}.Config(w.t.Context()))
		if err != nil {
			return false
		}
		defer client.Close()
		return condition(client)
	})
}

// awaitFullISR waits until the cluster can lose a node again, and returns the leader's id.
func (w watcher) awaitFullISR() (leaderID int) {
	w.t.Helper()
	w.await("every replica to be in sync", func(client sarama.Client) bool {
		for partition := range int32(nodes) {
			if isr, err := client.InSyncReplicas(failoverTopic, partition); err != nil || len(isr) < nodes {
				return false
			}
		}
		leader, err := client.Leader(failoverTopic, 0)
		if err == nil {
			leaderID = int(leader.ID())
		}
		return err == nil
	})
	return leaderID
}

// awaitDelivery waits until more has arrived than the sink can have had in flight.
func (w watcher) awaitDelivery() {
	w.t.Helper()
	const records = 500
	var first *int64
	w.await("more lines to arrive", func(client sarama.Client) bool {
		end, err := client.GetOffset(failoverTopic, 0, sarama.OffsetNewest)
		if err == nil && first == nil {
			first = &end
		}
		return err == nil && end >= *first+records
	})
}
