package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	// retryPause is the least time between two scans, and the rest that a failing fetch gets.
	retryPause = 250 * time.Millisecond
	// troubledScanInterval is the most time between scans while a topic or a leader is missing.
	troubledScanInterval = time.Second
)

// reader keeps a fetcher running for each broker that leads a partition of one session.
type reader struct {
	consumer *Consumer
	session  *session
	cluster  *kafkaclient.Cluster
	stale    chan struct{} // a fetcher doubts the metadata

	leaders      map[*cursor]leadership
	fetchers     sync.WaitGroup
	stopFetchers context.CancelFunc
}

// leadership is who leads a partition, and in which epoch.
type leadership struct {
	addr  string
	epoch int32
}

func newReader(c *Consumer) *reader {
	return &reader{consumer: c, session: c.session, cluster: c.cluster.Clone(), stale: make(chan struct{}, 1), stopFetchers: func() {}}
}

// run returns when ctx ends or the topics change, and nothing is delivered after that.
func (r *reader) run(ctx context.Context) {
	defer r.cluster.Close()
	defer r.halt()
	for {
		changed, err := r.scan(ctx)
		if changed {
			return
		}
		interval := r.consumer.config.ScanInterval
		if r.consumer.troubles.note(ctx, lookingUp, err) != nil {
			interval = min(interval, troubledScanInterval)
		}
		r.consumer.assignedAt.CompareAndSwap(nil, new(time.Now()))
		if !sleep(ctx, retryPause) {
			return
		}
		select {
		case <-r.stale:
		case <-time.After(interval - retryPause):
		case <-ctx.Done():
		}
	}
}

func (r *reader) scan(ctx context.Context) (changed bool, err error) {
	config, foreign := &r.consumer.config, r.session.foreign
	var topics []string
	if len(config.Topics) > 0 {
		topics = slices.Concat(config.Topics, foreign)
	}
	layout, err := r.cluster.Layout(ctx, topics...)
	if err != nil {
		return false, err
	}
	watched := func(topic string) bool { return config.wants(topic) || slices.Contains(foreign, topic) }
	if !maps.Equal(r.session.shape, shapeOf(layout, watched)) {
		return true, nil
	}
	var leaderless error
	leaders := map[*cursor]leadership{}
	for p, cursor := range r.session.cursors {
		if leader, err := layout.Leader(p); err != nil {
			leaderless = err
		} else {
			leaders[cursor] = leadership{leader, layout.Epoch(p)}
		}
	}
	if !r.session.all(func(c *cursor) bool { return !c.isAheadOf(layout) }) {
		r.cluster.Rotate() // this broker is behind, and may stay so
	}
	if r.leaders == nil || !maps.Equal(r.leaders, leaders) {
		r.deploy(ctx, layout, leaders)
	}
	return false, errors.Join(config.absent(layout), leaderless)
}

// deploy replaces all fetchers, so that no partition ever has two.
func (r *reader) deploy(ctx context.Context, layout kafkaclient.Layout, leaders map[*cursor]leadership) {
	r.halt()
	r.leaders = leaders
	ctx, r.stopFetchers = context.WithCancel(ctx)
	byLeader := map[string][]*cursor{}
	for cursor, leader := range leaders {
		byLeader[leader.addr] = append(byLeader[leader.addr], cursor)
	}
	r.consumer.troubles.keepFetching(slices.Collect(maps.Keys(byLeader)))
	for leader, cursors := range byLeader {
		f := &fetcher{
			consumer: r.consumer, cluster: r.cluster.Clone(), layout: layout, leader: leader, cursors: cursors, stale: r.stale,
			failed: map[*cursor]failure{}, suspects: map[*cursor]bool{}, outdated: map[*cursor]bool{},
			checked: map[*cursor]bool{}, window: newWindow(r.consumer.config.FetchBytes),
			epochs: kafkaclient.EpochAsker{Access: r.cluster.Access(), Leader: leader},
		}
		r.fetchers.Go(func() { f.run(ctx) })
	}
}

func (r *reader) halt() {
	r.stopFetchers()
	r.fetchers.Wait()
}
