//go:build linux && interop

package once

import (
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

// apache is one node, and killed less often than ours, since it takes seconds to start.
func apache(t *testing.T) brokers {
	cluster, err := apachekafka.Start(apachekafka.Config{Properties: map[string]string{"group.min.session.timeout.ms": "2000"}})
	must(t, err)
	t.Cleanup(cluster.Close)
	return brokers{addrs: cluster.Addrs(), oneIn: 16, crash: func(int) {
		cluster.Node(1).Kill()
		must(t, cluster.Node(1).Start())
	}}
}

func TestEachLineArrivesOnceInApacheKafka(t *testing.T) { expectExactlyOnce(t, apache(t)) }

func TestTheSameCheckFindsRepeatsInApacheKafka(t *testing.T) { expectRepeats(t, apache(t)) }
