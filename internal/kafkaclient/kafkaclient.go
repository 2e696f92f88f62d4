// Package kafkaclient sets Sarama up, in one way for the sink, the source and the commands.
package kafkaclient

import (
	"context"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

const (
	dialTimeout = 10 * time.Second
	// RequestTimeout is how long a broker may take over a request, as in Kafka's own clients.
	RequestTimeout = 30 * time.Second
)

// Sarama's meters cost a goroutine and a lock per request, and nothing reads them.
func init() { metrics.UseNilMetrics = true }

// NewConfig returns settings whose connections all close when ctx ends. That is the only way to
// interrupt a Sarama call.
func NewConfig(ctx context.Context) *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = "millrace"
	// The highest that we need; Sarama lowers each request to what the broker advertises.
	config.Version = sarama.V2_8_0_0
	config.Net.ReadTimeout = RequestTimeout + 5*time.Second
	config.Net.WriteTimeout = RequestTimeout
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = dialer{ctx}
	return config
}

type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return boundConn{conn, context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
