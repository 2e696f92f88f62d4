package kafkacli

import (
	"context"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func TestAnInterruptEndsAThrottle(t *testing.T) {
	t.Parallel()
	const throttle = time.Minute
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	client := must(NewTarget(guardtest.Throttling(t, throttle), NewProperties()).Connect(ctx))
	defer client.Close()
	broker, request := must(client.Broker(1)), sarama.NewMetadataRequest(sarama.V2_8_0_0, nil)
	must(broker.GetMetadata(request))
	interrupt()
	began := time.Now()
	if _, err := broker.GetMetadata(request); err == nil || time.Since(began) > throttle/2 {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
}
