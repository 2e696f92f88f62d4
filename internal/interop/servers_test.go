//go:build interop

package interop

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/kafkaclient"
)

var sharedCluster *apachekafka.Cluster

var startSharedCluster = sync.OnceValue(func() (err error) {
	sharedCluster, err = apachekafka.Start(apachekafka.Config{})
	return err
})

func TestMain(m *testing.M) {
	status := m.Run()
	if sharedCluster != nil {
		sharedCluster.Close()
	}
	os.Exit(status)
}

// apacheKafka returns the address of a one-node Apache Kafka. Tests share it, so each needs its own topics.
func apacheKafka(t *testing.T) string {
	t.Helper()
	must(t, startSharedCluster())
	return sharedCluster.Addr()
}

// bundledBroker starts an agent that is only a broker, and returns its address.
func bundledBroker(t *testing.T) string {
	t.Helper()
	addr := agenttest.FreeAddr(t)
	pipeline := agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf("broker { listen = %q }\n", addr))
	agenttest.Start(t, pipeline).AwaitListener(addr)
	return addr
}

func connect(t *testing.T, addrs ...string) sarama.Client {
	t.Helper()
	client, err := sarama.NewClient(addrs, kafkaclient.NewConfig(t.Context()))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// largestBatchCodec returns the codec of the batch with the most records, among the first of partition 0.
// Small batches tell nothing, since a producer may leave alone what compression would not shrink.
func largestBatchCodec(t *testing.T, addr, topic string) string {
	t.Helper()
	leader, err := connect(t, addr).Leader(topic, 0)
	must(t, err)
	const maxBytes, anyEpoch = 1 << 20, -1
	request := &sarama.FetchRequest{Version: 10, MaxBytes: maxBytes, SessionEpoch: anyEpoch}
	request.AddBlock(topic, 0, 0, maxBytes, anyEpoch)
	response, err := leader.Fetch(request)
	must(t, err)
	block := response.GetBlock(topic, 0)
	if block == nil || len(block.RecordsSet) == 0 {
		t.Fatalf("the fetch of topic %q gave no batch: %+v", topic, block)
	}
	largest := block.RecordsSet[0].RecordBatch
	for _, records := range block.RecordsSet {
		if len(records.RecordBatch.Records) > len(largest.Records) {
			largest = records.RecordBatch
		}
	}
	return largest.Codec.String()
}
