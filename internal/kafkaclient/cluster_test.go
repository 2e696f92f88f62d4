package kafkaclient_test

import (
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func TestAThrottleDoesNotOutlastACallsTimeout(t *testing.T) {
	const throttle = time.Minute
	addr := guardtest.Throttling(t, throttle)
	cluster := kafkaclient.NewCluster([]string{addr}, nil)
	defer cluster.Close()
	if _, err := cluster.Layout(t.Context()); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	err := cluster.Ask(t.Context(), addr, time.Millisecond, func(broker *sarama.Broker) error {
		_, err := broker.GetMetadata(sarama.NewMetadataRequest(sarama.V2_8_0_0, nil))
		return err
	})
	if took := time.Since(began); err == nil || took > throttle/2 {
		t.Errorf("got %v after %v", err, took)
	}
}
