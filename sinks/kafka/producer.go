package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
)

const (
	// The sink holds enough events to keep five batches in flight and the next ones full.
	heldBatches  = 8
	minHeldBytes = 4 << 20
	// refreshInterval is how often we look for new partitions, close idle links, and try batches of
	// the full size again.
	refreshInterval = time.Minute
	// Under a rate limit, a batch is at most this part of a second's worth, so that the flow is even.
	burstsPerSecond = 10
	// flushTimeout is how long a stopping sink with acks = 0 waits for brokers to read what it wrote.
	flushTimeout = time.Second
)

// producer is the state of a running sink.
type producer struct {
	sink
	ctx     context.Context
	workers sync.WaitGroup
	limiter *rate.Limiter

	parcels  chan *parcel
	replies  chan *request
	lookups  chan topology
	buried   chan *chunk
	failures chan error

	held       []*parcel // oldest first
	heldBytes  int
	chunkBytes int // the limit for new chunks: lower than batch_size while brokers refuse that
	draining   bool
	burials    int // under way

	toldOfRestamp rate.Sometimes

	directory  *directory
	lookingUp  bool
	partitions []*partition // may be longer than the topic, if that was made anew
	topicWidth int          // its number of partitions; zero until the first lookup
	turn       int          // the partition that keyless records now go to
	links      map[string]*link
	firstAsked int // rotates, so that no partition is always last in line for a link
}

func (s sink) Run(ctx context.Context, in component.Intake) error {
	ctx, cancel := context.WithCancel(ctx)
	p := &producer{
		sink: s, ctx: ctx, chunkBytes: s.fullChunkBytes(), links: map[string]*link{},
		toldOfRestamp: rate.Sometimes{Interval: refreshInterval},
		directory:     &directory{sink: s, addresses: slices.Clone(s.Brokers)},
		parcels:       make(chan *parcel), replies: make(chan *request, maxInFlight), lookups: make(chan topology, 1),
		buried: make(chan *chunk), failures: make(chan error, 1),
	}
	if s.RateLimit > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(s.RateLimit), p.chunkBytes)
	}
	p.workers.Go(func() { p.take(in) })
	p.startLookup(true)
	err := p.loop(in.Draining())
	cancel()
	p.stop()
	return err
}

func (s *settings) fullChunkBytes() int {
	if s.RateLimit > 0 {
		return int(min(s.BatchSize, s.RateLimit/burstsPerSecond))
	}
	return int(s.BatchSize)
}

// take feeds the producer from the channel.
func (p *producer) take(in component.Intake) {
	for {
		d, err := in.Take(p.ctx)
		if err != nil {
			if p.ctx.Err() == nil {
				p.failures <- err
			}
			return
		}
		if parcel := p.wrap(d); !tell(p.ctx, p.parcels, parcel) {
			parcel.end()
			return
		}
	}
}

// tell sends to the producer, and reports false if that has stopped.
func tell[T any](ctx context.Context, to chan<- T, news T) bool {
	select {
	case to <- news:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *producer) loop(draining <-chan struct{}) error {
	refresh := time.NewTicker(refreshInterval)
	defer refresh.Stop()
	alarm := time.NewTimer(refreshInterval)
	defer alarm.Stop()
	for {
		parcels := p.parcels
		if p.topicWidth == 0 || p.full() || p.burials > 0 {
			parcels = nil
		}
		select {
		case parcel := <-parcels:
			p.accept(parcel)
		case r := <-p.replies:
			p.onReply(r)
		case found := <-p.lookups:
			p.onLookup(found)
		case c := <-p.buried:
			p.burials--
			p.release(c)
		case <-draining:
			draining, p.draining = nil, true
		case <-refresh.C:
			p.refresh()
		case <-alarm.C:
		case err := <-p.failures:
			return err
		case <-p.ctx.Done():
			return nil
		}
		now := time.Now()
		alarm.Reset(p.dispatch(now).Sub(now))
	}
}

func (p *producer) full() bool { return p.heldBytes >= max(minHeldBytes, heldBatches*int(p.BatchSize)) }

// release notes that a chunk's records are settled, and acknowledges the parcels that this completes.
func (p *producer) release(c *chunk) {
	for _, r := range c.runs {
		if r.parcel.unsettled -= r.to - r.from; r.parcel.unsettled == 0 {
			p.letGo(r.parcel)
		}
	}
}

func (p *producer) letGo(parcel *parcel) {
	at := slices.Index(p.held, parcel)
	p.held = slices.Delete(p.held, at, at+1)
	p.heldBytes -= parcel.bytes
	parcel.end()
}

func (p *producer) refresh() {
	p.chunkBytes = p.fullChunkBytes()
	for _, l := range p.links {
		if !l.used && l.inFlight == 0 {
			p.closeLink(l)
		}
		l.used = false
	}
	p.startLookup(false)
}

// stop ends the workers, and only then returns the parcels that they may have been reading.
func (p *producer) stop() {
	for _, l := range p.links {
		close(l.requests)
		if p.Acks == acks(sarama.NoResponse) {
			defer time.AfterFunc(flushTimeout, l.cut).Stop()
		} else {
			l.cut()
		}
	}
	p.workers.Wait()
	for _, parcel := range p.held {
		parcel.end()
	}
}
