package kafkacli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Bundled is a Target for Dial alone, which reaches the agent's own cluster as kafkaclient.Bundled does.
func Bundled(dial func(ctx context.Context, addr string) (net.Conn, error)) Target {
	return Target{
		access: kafkaclient.Bundled(dial), clientID: "millrace-monitor",
		requestTimeout: kafkaclient.RequestTimeout, setupTimeout: defaultSetupTimeout,
	}
}

// Servers returns the addresses to ask first.
func (t Target) Servers() []string { return slices.Clone(t.servers) }

// RequestMillis is how long a broker may take over a request.
func (t Target) RequestMillis() int32 { return int32(t.requestTimeout.Milliseconds()) }

// DialAny is Dial, to the first server that answers. It tries them all again as often as Connect does, unless
// one has denied it or their time is up.
func (t Target) DialAny(ctx context.Context) (*kafkaclient.Conn, error) {
	retry, deadline := t.config(ctx).Metadata.Retry, time.Now().Add(t.setupLimit())
	for retries := 0; ; retries++ {
		conn, err := t.dialEach(ctx)
		if err == nil || retries == retry.Max || kafkaclient.Denial(err) != nil || ctx.Err() != nil || !time.Now().Before(deadline) {
			return conn, err
		}
		retry.BackoffFunc(retries, retry.Max)
	}
}

func (t Target) dialEach(ctx context.Context) (_ *kafkaclient.Conn, failures error) {
	for _, addr := range t.servers {
		conn, err := t.Dial(ctx, addr)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// Dial connects to the broker at addr and logs in, until Close or until ctx ends.
func (t Target) Dial(ctx context.Context, addr string) (*kafkaclient.Conn, error) {
	conn, err := t.access.Connect(ctx, addr, kafkaclient.ConnConfig{
		ClientID: t.clientID, SetupTimeout: t.setupTimeout, RequestTimeout: t.requestTimeout + responseGrace,
	})
	if err != nil {
		return nil, unreachable(ctx, addr, err)
	}
	return conn, nil
}

func unreachable(ctx context.Context, addr string, err error) error {
	if denial := kafkaclient.Denial(err); denial != nil {
		return fmt.Errorf("cannot connect to %s: %w", addr, denial)
	}
	return fmt.Errorf("cannot reach a Kafka broker at %s: %w", addr, connectFailure(ctx, err))
}
