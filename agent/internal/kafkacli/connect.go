// Package kafkacli holds what the commands that stand in for Kafka's scripts share: Java-style
// properties, topic patterns, and the connection to a cluster.
package kafkacli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/lazy"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/system"
)

const (
	defaultSetupTimeout = 10 * time.Second
	// responseGrace lets a broker's own timeout error arrive before ours.
	responseGrace = 5 * time.Second
)

// listenerPrefix may stand before a server, and has no effect, as in Java.
var listenerPrefix = lazy.Regexp(`^[\w.-]+://`)

// Target is a cluster, and how to talk to it.
type Target struct {
	servers        []string
	access         kafkaclient.Access
	clientID       string
	requestTimeout time.Duration
	setupTimeout   time.Duration // for each server
}

// NewTarget reads the properties that every command takes, and reports problems through them.
func NewTarget(defaultServer string, p *Properties) Target {
	target := Target{
		access:         readAccess(p),
		clientID:       strings.TrimSpace(p.Text("client.id", "millrace")),
		requestTimeout: p.Millis("request.timeout.ms", kafkaclient.RequestTimeout),
		setupTimeout:   p.Millis("socket.connection.setup.timeout.ms", defaultSetupTimeout),
	}
	for server := range strings.SplitSeq(p.Text("bootstrap.servers", defaultServer), ",") {
		server = listenerPrefix().ReplaceAllString(strings.TrimSpace(server), "")
		if !isHostPort(server) {
			p.Rejectf("bootstrap server %q is not of the form host:port", excerpt(server))
		}
		target.servers = append(target.servers, server)
	}
	return target
}

// User returns the name that logs in with SASL, if any does.
func (t Target) User() string {
	if t.access.Login == nil {
		return ""
	}
	return t.access.Login.User()
}

func isHostPort(server string) bool {
	_, port, splitErr := net.SplitHostPort(server)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func (t Target) setupLimit() time.Duration { return t.setupTimeout * time.Duration(len(t.servers)) }

// Connect returns a client that has heard from the cluster, and that creates no topic unless
// adjust lets it. When ctx ends, the client's calls fail at once.
func (t Target) Connect(ctx context.Context, adjust ...func(*sarama.Config)) (sarama.Client, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	config := t.config(ctx)
	for _, change := range adjust {
		change(config)
	}
	limit := t.setupLimit()
	defer time.AfterFunc(limit, func() { giveUp(fmt.Errorf("no answer within %s", limit)) }).Stop()
	client, err := sarama.NewClient(t.servers, config)
	if err == nil {
		context.AfterFunc(ctx, func() { endThrottles(client) })
		return client, nil
	}
	if t.access.Login != nil && errors.Is(err, sarama.ErrOutOfBrokers) {
		// Sarama keeps to itself that a listener has no SASL, or lacks the mechanism.
		if conn, failure := t.dialEach(ctx); failure == nil {
			conn.Close()
		} else if kafkaclient.Denial(failure) != nil {
			return nil, failure
		}
	}
	return nil, unreachable(ctx, strings.Join(t.servers, ","), t.access.Explain(err))
}

// endThrottles wakes the calls that wait out a quota, which a closed socket does not. Nor does Client.Close.
func endThrottles(client sarama.Client) {
	for _, broker := range client.Brokers() {
		_ = broker.Close()
	}
}

// Cluster returns connections for the work with groups. It fails at once if no server answers.
func (t Target) Cluster(ctx context.Context) (*kafkaclient.Cluster, error) {
	probe, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	return t.Connections(), nil
}

// Connections is Cluster for a caller that has heard from a server already.
func (t Target) Connections() *kafkaclient.Cluster {
	return t.access.Cluster(t.servers, func(config *sarama.Config) {
		config.ClientID = t.clientID
		config.Version = sarama.V3_7_0_0 // allows ConsumerGroupDescribe; each request names its own version
	})
}

func (t Target) config(ctx context.Context) *sarama.Config {
	config := t.access.Config(ctx)
	config.ClientID = t.clientID
	config.Net.ReadTimeout = t.requestTimeout + responseGrace
	config.Net.WriteTimeout = t.requestTimeout
	config.Admin.Timeout = t.requestTimeout
	config.Producer.Timeout = t.requestTimeout
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Retry.BackoffFunc = Backoff(ctx, config.Metadata.Retry.Backoff)
	return config
}

// Backoff is a pause between Sarama's retries that ends with ctx. It waits itself, since Sarama's
// own sleep can't be interrupted.
func Backoff(ctx context.Context, pause time.Duration) func(retries, maxRetries int) time.Duration {
	return func(int, int) time.Duration {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		return 0
	}
}

// connectFailure picks the cause out of Sarama's account of running out of brokers.
func connectFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if hangUp, ok := errors.AsType[kafkaclient.HangUp](err); ok {
		return hangUp
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, system.ErrReset) {
		return errors.New("the server closed the connection; is that a Kafka listener?")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}
