//go:build interop

package interop

import (
	"slices"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

const (
	failoverTopic      = "failover"
	failoverPartitions = 6
	failoverNodes      = 3
	linesPerFault      = 20_000 // some six seconds' worth, at the rate limit
)

func TestLinesArriveOnceAndInOrderThroughLeaderChanges(t *testing.T) {
	t.Parallel()
	cluster, err := apachekafka.Start(apachekafka.Config{
		Nodes:      failoverNodes,
		Properties: map[string]string{"min.insync.replicas": "2", "auto.leader.rebalance.enable": "false"},
	})
	must(t, err)
	t.Cleanup(cluster.Close)
	agenttest.CreateTopic(t, cluster.Addr(), failoverTopic, failoverPartitions, failoverNodes, nil)
	p := pipelineTo(t, cluster.Addrs(), failoverTopic, "key = event.body", `rate_limit = "200KiB"`, `batch_size = "4KiB"`)
	running := agenttest.Start(t, p.file())
	f := failover{t: t, cluster: cluster, client: connect(t, cluster.Addrs()...), pipeline: p}

	stopped, _ := f.shipThrough(func(leader *apachekafka.Node) { must(t, leader.Stop()) })
	must(t, stopped.Start())
	agenttest.WaitFor(t, "every replica to be in sync", f.allInSync)
	_, survivor := f.shipThrough((*apachekafka.Node).Kill)
	running.Stop()

	expectMatch(t, running.Stderr(), `retried_batches=[1-9]`)
	var all []string
	for partition, records := range agenttest.AwaitRecords(t, survivor, failoverTopic, f.spooled) {
		if !slices.IsSorted(records.Values()) {
			t.Errorf("partition %d is out of order", partition)
		}
		all = append(all, records.Values()...)
	}
	slices.Sort(all)
	expectLines(t, all, numberedLines(0, f.spooled))
}

type failover struct {
	t        *testing.T
	cluster  *apachekafka.Cluster
	client   sarama.Client
	pipeline *pipeline
	spooled  int
}

// shipThrough ships a file, and in the midst of it applies the fault to the leader of partition 0.
// It returns that node, and another's address.
func (f *failover) shipThrough(fault func(leader *apachekafka.Node)) (victim *apachekafka.Node, survivor string) {
	must(f.t, f.client.RefreshMetadata(failoverTopic))
	leader, err := f.client.Leader(failoverTopic, 0)
	must(f.t, err)
	id := int(leader.ID())
	victim, survivor = f.cluster.Node(id), f.cluster.Addrs()[id%failoverNodes]

	f.pipeline.spool(joinLines(numberedLines(f.spooled, linesPerFault)))
	f.awaitCount(survivor, f.spooled+linesPerFault/10)
	fault(victim)
	f.spooled += linesPerFault
	f.awaitCount(survivor, f.spooled)
	return victim, survivor
}

func (f *failover) awaitCount(addr string, count int) {
	agenttest.WaitFor(f.t, "more lines to arrive", func() bool { return agenttest.CountRecords(f.t, addr, failoverTopic) >= count })
}

func (f *failover) allInSync() bool {
	if f.client.RefreshMetadata(failoverTopic) != nil {
		return false
	}
	for partition := range int32(failoverPartitions) {
		if inSync, err := f.client.InSyncReplicas(failoverTopic, partition); err != nil || len(inSync) < failoverNodes {
			return false
		}
	}
	return true
}
