// Package broker is a Kafka-protocol broker that runs inside another program, alone or as a member
// of a cluster. What it acknowledges with acks=all, and what a consumer has read, is on the disk of
// every in-sync replica. See docs/broker.md and docs/cluster.md.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/system"
	"github.com/millrace/millrace/internal/takeover"
)

// aloneStartWait bounds the start of a broker that has nobody to wait for.
const aloneStartWait = 30 * time.Second

// Broker is a running broker.
type Broker struct {
	addr   string
	dial   func(context.Context, string) (net.Conn, error)
	stats  func() Stats
	failed chan error

	stopJoining context.CancelFunc
	joining     sync.WaitGroup

	stops    []func() error // of its parts, in the order in which they started
	stopOnce sync.Once
	stopErr  error
}

// Start returns once the broker serves clients or, in a cluster, must wait for other members. It
// then joins as soon as it can, and turns its clients away until it has.
func Start(config Config) (*Broker, error) {
	b := &Broker{failed: make(chan error, 1), stopJoining: func() {}}
	if err := b.start(config); err != nil {
		return nil, fmt.Errorf("start the broker: %w", errors.Join(err, b.Close()))
	}
	return b, nil
}

// Addr returns an address at which a client on this host reaches the main listener.
func (b *Broker) Addr() string { return b.addr }

// Failed gives the reason if the cluster refuses or removes the broker after Start. Close it then.
func (b *Broker) Failed() <-chan error { return b.failed }

// Close hands the broker's partitions to other members, answers the requests that have been read,
// makes all that was written durable, and stops. Further calls return the same result.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() {
		b.stopJoining()
		b.joining.Wait()
		for _, stop := range slices.Backward(b.stops) {
			b.stopErr = errors.Join(b.stopErr, stop())
		}
	})
	return b.stopErr
}

func (b *Broker) fail(err error) {
	select {
	case b.failed <- err:
	default:
	}
}

func (b *Broker) start(config Config) error {
	if err := config.refusals(); err != nil {
		return err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	a := &assembly{Broker: b, config: config}
	if err := a.open(); err != nil {
		return err
	}
	if len(config.Members) == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), aloneStartWait)
		defer cancel()
		return a.join(ctx, func() {})
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.stopJoining = cancel
	started := make(chan struct{})
	waiting := sync.OnceFunc(func() { close(started) })
	b.joining.Go(func() {
		if err := a.join(ctx, waiting); err != nil {
			b.fail(err)
		} else {
			waiting()
		}
	})
	select {
	case err := <-b.failed:
		return err
	case <-started:
		return nil
	}
}

// listen binds a port, and names the setting that is to blame if it cannot.
func (b *Broker) listen(addr, advice string) (net.Listener, error) {
	listener, err := takeover.ListenTCP(addr)
	if errors.Is(err, system.ErrAddressInUse) {
		return nil, fmt.Errorf("another program listens on %s; stop it, or %s: %w", addr, advice, system.ErrAddressInUse)
	} else if err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	b.stops = append(b.stops, func() error {
		_ = listener.Close() // whoever serves it has done so, if it came to that
		return nil
	})
	return listener, nil
}
