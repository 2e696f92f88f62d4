// Package kafkaclient sets Sarama up, in one way for the sink, the source and the commands.
package kafkaclient

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

// RequestTimeout is how long a broker may take over a request, as in Kafka's own clients.
const RequestTimeout = 30 * time.Second

const clientID = "millrace"

// Sarama's meters cost a goroutine and a lock per request, and nothing reads them.
func init() { metrics.UseNilMetrics = true }

// Access is how to get through to a cluster's brokers. Its zero value is plain TCP, with no login.
type Access struct {
	// TLS returns new settings for each connection, so that renewed files apply.
	TLS   func() (*tls.Config, error)
	Login *Login

	bundled func(ctx context.Context, addr string) (net.Conn, error) // takes the place of TCP
}

// Bundled is the agent's access to its own broker's cluster. dial is component.Env.DialBroker.
func Bundled(dial func(ctx context.Context, addr string) (net.Conn, error)) Access {
	return Access{bundled: dial}
}

// Config returns settings whose connections all close when ctx ends. That interrupts any Sarama call but one
// that waits out a throttle: see Open. Pass the errors of such a connection through Explain.
func (a Access) Config(ctx context.Context) *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = clientID
	// The highest that we need; Sarama lowers each request to what the broker advertises.
	config.Version = sarama.V2_8_0_0
	config.Net.ReadTimeout = RequestTimeout + 5*time.Second
	config.Net.WriteTimeout = RequestTimeout
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = dialer{ctx, a}
	if a.Login != nil {
		a.Login.configure(config)
	}
	return config
}

// Open begins to connect, with the Config of the same ctx. When that ends, it also closes the Broker: after a
// reply that a quota has throttled, Sarama holds the next request back for as long as it was told, and only
// Close wakes it.
func Open(ctx context.Context, addr string, config *sarama.Config) (*sarama.Broker, error) {
	broker := sarama.NewBroker(addr)
	err := broker.Open(config)
	context.AfterFunc(ctx, func() { _ = broker.Close() })
	return broker, err
}

type dialer struct {
	ctx    context.Context
	access Access
}

func (d dialer) Dial(_, addr string) (net.Conn, error) { return d.access.Dial(d.ctx, addr) }
