package kafkaclient_test

import (
	"errors"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func TestAThrottleDoesNotOutlastACallsTimeout(t *testing.T) {
	const throttle = time.Minute
	addr := guardtest.Throttling(t, throttle)
	cluster := kafkaclient.Access{}.Cluster([]string{addr}, nil)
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

func TestALoginThatFailsWithAnyCodeIsTriedAgain(t *testing.T) {
	mock := sarama.NewMockBrokerAddr(t, 1, "127.0.0.1:0")
	defer mock.Close()
	mock.SetHandlerByMap(map[string]sarama.MockResponse{
		"SaslHandshakeRequest": sarama.NewMockSaslHandshakeResponse(t),
		"SaslAuthenticateRequest": sarama.NewMockSequence(
			sarama.NewMockSaslAuthenticateResponse(t).SetError(sarama.ErrUnknown), sarama.NewMockSaslAuthenticateResponse(t)),
		"MetadataRequest": sarama.NewMockMetadataResponse(t).SetBroker(mock.Addr(), mock.BrokerID()),
	})
	login, err := kafkaclient.NewLogin("PLAIN", guardtest.User, guardtest.Password)
	if err != nil {
		t.Fatal(err)
	}
	cluster := kafkaclient.Access{Login: login}.Cluster([]string{mock.Addr()}, func(c *sarama.Config) { c.ApiVersionsRequest = false })
	defer cluster.Close()
	for _, want := range []error{sarama.ErrUnknown, nil} {
		if _, err := cluster.Layout(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
