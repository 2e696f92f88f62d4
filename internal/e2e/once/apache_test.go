//go:build linux && interop

package once

import (
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// apache is killed less often than ours, since a node takes seconds to start. Every partition keeps a leader, since
// Kafka 4.4.0 takes one without for deleted, and never writes its transaction markers (KAFKA-20734).
func apache(t *testing.T) brokers {
	cluster, err := apachekafka.Start(apachekafka.Config{Nodes: 3, Properties: map[string]string{"group.min.session.timeout.ms": "2000"}})
	must(t, err)
	t.Cleanup(cluster.Close)
	return brokers{addrs: cluster.Addrs(), oneIn: 16, crash: func(index int) {
		agenttest.AwaitInSyncAt(t, cluster.Addrs())
		node := cluster.Node(index + 1)
		node.Kill()
		must(t, node.Start())
	}}
}

func TestEachLineArrivesOnceInApacheKafka(t *testing.T) { expectExactlyOnce(t, apache(t)) }

func TestTheSameCheckFindsRepeatsInApacheKafka(t *testing.T) { expectRepeats(t, apache(t)) }
