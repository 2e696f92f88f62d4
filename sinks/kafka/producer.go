package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

const (
	// The sink holds enough events to keep five batches in flight and the next ones full.
	heldBatches  = 8
	minHeldBytes = 4 << 20
	// refreshInterval is how often we look for new partitions, close idle links, forget idle topics, and
	// try batches of the full size again.
	refreshInterval = time.Minute
	// Under a rate limit, a batch is at most this part of a second's worth, so that the flow is even.
	burstsPerSecond = 10
	// flushTimeout is how long a stopping sink waits for brokers to read what it wrote with acks = 0,
	// or to abort its transaction.
	flushTimeout = time.Second
)

// producer is the state of a running sink.
type producer struct {
	*sink
	ctx     context.Context
	workers sync.WaitGroup
	limiter *rate.Limiter
	txn     *transactor // nil unless exactly once

	parcels chan *parcel
	replies chan *request
	errands chan func() error

	held       []*parcel // oldest first
	heldBytes  int       // of those from the channel
	accepted   int
	chunkBytes int // the limit for new chunks: lower than batch_size while brokers refuse that
	draining   bool
	burials    int // under way
	parking    parking

	toldOfRestamp rate.Sometimes

	topics    map[string]*topic
	fixed     *topic   // nil if the topic depends on the event
	active    []*topic // those that have something to do
	clusterID string
	lookingUp bool

	links    map[string]*link
	busy     []*partition // scratch
	boarded  int          // chunks, in all
	inFlight int          // requests
	heardAt  time.Time    // of the last reply, or since when one is due
}

// produce sends until ctx ends, or an error that is final or ends the transaction. files are those that wait on disk.
func (s *sink) produce(ctx context.Context, in component.Intake, files []backlog.File, txn *transactor) error {
	producing, cancel := context.WithCancel(ctx)
	p := &producer{
		sink: s, ctx: producing, txn: txn, chunkBytes: s.fullChunkBytes(), links: map[string]*link{}, topics: map[string]*topic{},
		toldOfRestamp: rate.Sometimes{Interval: refreshInterval},
		parcels:       make(chan *parcel), replies: make(chan *request, maxInFlight), errands: make(chan func() error),
	}
	if s.RateLimit > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(s.RateLimit), p.chunkBytes)
	}
	if !s.topicVaries() {
		p.fixed = p.activate(s.fixedTopic())
	}
	p.adopt(files)
	s.troubles.inherit()
	p.errand(func() func() error { return p.take(in) })
	err := p.loop(in.Draining())
	cancel()
	p.stop()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *settings) fullChunkBytes() int {
	if s.RateLimit > 0 {
		return int(min(s.BatchSize, s.RateLimit/burstsPerSecond))
	}
	return int(s.BatchSize)
}

// errand does work beside the producer. What that returns is called in the producer, and its error ends that.
func (p *producer) errand(work func() (then func() error)) {
	p.workers.Go(func() { tell(p.ctx, p.errands, work()) })
}

// take feeds the producer from the channel.
func (p *producer) take(in component.Intake) (then func() error) {
	for {
		d, err := in.Take(p.ctx)
		if err != nil {
			return func() error { return err }
		}
		parcel := p.wrap(d.Batch())
		if parcel.delivery = d; !tell(p.ctx, p.parcels, parcel) {
			parcel.free()
			d.Return()
			return p.ctx.Err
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

// agenda finds the next time at which the producer has something to do.
type agenda struct{ now, wake time.Time }

// ripe reports whether a time has come, and otherwise makes sure that the producer wakes by then.
func (a *agenda) ripe(at time.Time) bool {
	if at.After(a.now) && at.Before(a.wake) {
		a.wake = at
	}
	return !at.After(a.now)
}

func (p *producer) loop(draining <-chan struct{}) (err error) {
	refresh := time.NewTicker(p.refreshEvery)
	defer refresh.Stop()
	alarm := time.NewTimer(refreshInterval)
	defer alarm.Stop()
	for err == nil {
		now := time.Now()
		next := agenda{now, now.Add(refreshInterval)}
		if err := p.work(&next); err != nil {
			return err
		}
		alarm.Reset(next.wake.Sub(now))
		parcels := p.parcels
		if p.hurried() || p.burials > 0 || p.fixed != nil && p.fixed.width == 0 {
			parcels = nil
		}
		select {
		case parcel := <-parcels:
			p.accept(parcel)
		case r := <-p.replies:
			err = p.onReply(r)
		case then := <-p.errands:
			err = then()
		case <-draining:
			draining, p.draining = nil, true
		case <-refresh.C:
			p.refresh()
		case <-alarm.C:
		case <-p.ctx.Done():
			return nil
		}
	}
	return err
}

// work starts all that can be done now.
func (p *producer) work(next *agenda) error {
	if p.txn != nil {
		p.considerClosing(next)
	}
	if err := p.tendBacklog(next); err != nil {
		return err
	}
	p.dispatch(next)
	p.startLookup(next)
	p.active = slices.DeleteFunc(p.active, func(t *topic) bool {
		t.active = t.busy() || t == p.fixed
		return !t.active
	})
	if p.txn != nil {
		return p.advanceTransaction()
	}
	return nil
}

// hurried reports whether the producer takes no more until some of what it holds is settled.
func (p *producer) hurried() bool {
	limit := max(minHeldBytes, heldBatches*int(p.BatchSize))
	if p.txn != nil && p.RateLimit > 0 {
		limit = min(limit, int(p.RateLimit)/2) // all that is held must go before the transaction times out
	}
	return p.heldBytes >= limit || p.backlogFull() || p.txn != nil && p.txn.closing
}

// release settles the records of some runs.
func (p *producer) release(runs []run) {
	for _, r := range runs {
		p.settle(r.parcel, r.to-r.from)
	}
}

// settle notes that so many of a parcel's records are safe, and lets go of it when all are.
func (p *producer) settle(parcel *parcel, records int) {
	if parcel.unsettled -= records; parcel.unsettled > 0 {
		return
	}
	p.letGo(parcel)
	switch {
	case parcel.delivery == nil:
		p.finishFile(parcel.file)
	case p.txn != nil:
		p.env.Journal.Unload(parcel.delivery) // it is acknowledged after the commit
	default:
		parcel.delivery.Ack()
	}
}

func (p *producer) letGo(parcel *parcel) {
	at := slices.Index(p.held, parcel)
	p.held = slices.Delete(p.held, at, at+1)
	if parcel.delivery != nil {
		p.heldBytes -= parcel.bytes
	} else {
		p.parking.loadedBytes -= parcel.bytes
		p.topics[parcel.file.Topic].loaded = nil
	}
	parcel.free()
}

func (p *producer) refresh() {
	p.chunkBytes = p.fullChunkBytes()
	for _, l := range p.links {
		if !l.used && l.inFlight == 0 {
			p.closeLink(l)
		}
		l.used = false
	}
	p.refreshTopics()
	if p.txn != nil && p.txn.openedAt.IsZero() {
		p.troubles.delivered() // a commit that was in doubt may have been the last
	}
}

// stop ends the workers, and only then returns the deliveries that they may have been reading.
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
		if parcel.free(); parcel.delivery != nil && p.txn == nil {
			parcel.delivery.Return()
		}
	}
	if p.txn != nil {
		for _, d := range p.txn.deliveries {
			d.Return()
		}
	}
}
