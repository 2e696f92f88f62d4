// Package mirror carries replication between brokers: followers' fetches, leaders' replies, and the
// replicas' requests to the controller. Package replication makes the decisions.
package mirror

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/replica"
)

const (
	reviewEvery    = 200 * time.Millisecond // the replicas are asked what they want of the controller
	requestTimeout = 2 * time.Second
)

// Config holds the parts of the broker that replication joins.
type Config struct {
	Self     metadata.Session
	Node     *peer.Node
	Replicas *replica.Manager
	Propose  func(context.Context, metadata.Command) (*metadata.Image, error)
	Image    func() *metadata.Image
	Logger   *slog.Logger
}

// Mirror replicates until it is closed.
type Mirror struct {
	Config
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns at once.
func Start(config Config) *Mirror {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mirror{Config: config, stop: stop}
	for _, kind := range []peer.Kind{peer.KindFetch, peer.KindDeletingFetch} {
		m.Node.Handle(kind, func(ctx context.Context, from peer.Greeting, request, reply []byte) ([]byte, error) {
			return m.serveFetch(ctx, layout(kind), from, request, reply)
		})
	}
	m.running.Go(func() { m.followLeaders(ctx) })
	m.running.Go(func() { m.sendRequests(ctx) })
	return m
}

// Close stops following. It never fails.
func (m *Mirror) Close() error {
	m.stop()
	m.running.Wait()
	return nil
}

func (m *Mirror) sendRequests(ctx context.Context) {
	ticker := time.NewTicker(reviewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-m.Replicas.RequestDue():
		}
		if changes := m.Replicas.Requests(time.Now()); len(changes) > 0 {
			bounded, cancel := context.WithTimeout(ctx, requestTimeout)
			// Whatever the result, the replicas ask again until the metadata has their answer.
			_, _ = m.Propose(bounded, metadata.Command{ChangeISRs: &metadata.ChangeISRs{From: m.Self, Changes: changes}})
			cancel()
		}
	}
}
