package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// silenceLimit is how long brokers may leave all requests unanswered before the sink counts as failing.
const silenceLimit = 5 * time.Second

// dispatch sends all that may go now.
func (p *producer) dispatch(next *agenda) {
	if p.inFlight == 0 {
		p.heardAt = next.now
	}
	for requests := p.gather(next); len(requests) > 0; requests = p.gather(next) {
		for l, r := range requests {
			l.inFlight++
			p.inFlight++
			l.used = true
			l.requests <- r // has room for all that may be in flight
		}
	}
	// Under a rate limit, the wait may be our own.
	if p.inFlight > 0 && p.limiter == nil && next.ripe(p.heardAt.Add(silenceLimit)) {
		p.env.Status.SetFailing(true)
	}
}

// gather makes at most one request for each link, with at most one chunk of each partition.
func (p *producer) gather(next *agenda) map[*link]*request {
	requests := map[*link]*request{}
	hurry := p.draining || p.hurried() // no more records are coming, so lingering is of no use
	for _, partition := range p.busyPartitions() {
		c, from := partition.candidate(next.now)
		if hurry {
			from = partition.retryAt
		}
		switch {
		case c == nil:
		case c.bytes > maxRecordBytes:
			partition.settle(c) // it never had sequence numbers
			p.buryRecord(c, sarama.ErrMessageSizeTooLarge)
			next.wake = next.now
		case p.txn != nil && !partition.enrolled:
		case next.ripe(from) && p.board(requests, c, next.now):
			p.boarded++
			partition.boardedAt = p.boarded
		}
	}
	return requests
}

// busyPartitions returns those with chunks to send, until its next call. Those that have waited longest are
// first, so that none is always last in line for a link.
func (p *producer) busyPartitions() []*partition {
	p.busy = p.busy[:0]
	for _, t := range p.active {
		for _, partition := range t.partitions {
			if t.ready && partition.busy() {
				p.busy = append(p.busy, partition)
			}
		}
	}
	slices.SortFunc(p.busy, func(a, b *partition) int { return cmp.Compare(a.boardedAt, b.boardedAt) })
	return p.busy
}

// board adds a chunk to its leader's request, and reports whether there was room.
func (p *producer) board(requests map[*link]*request, c *chunk, now time.Time) bool {
	partition := c.partition
	l := p.linkTo(partition.leader)
	if l.inFlight == maxInFlight || partition.inFlight > 0 && partition.link != l {
		return false
	}
	r := requests[l]
	if r == nil {
		r = &request{link: l}
		requests[l] = r
	} else if r.bytes+c.bytes > p.fullChunkBytes() {
		return false
	}
	partition.link = l
	partition.send(c, now)
	r.chunks, r.bytes = append(r.chunks, c), r.bytes+c.bytes
	return true
}

func (p *producer) linkTo(address string) *link {
	if l := p.links[address]; l != nil {
		return l
	}
	ctx, cut := context.WithCancel(context.WithoutCancel(p.ctx))
	l := &link{address: address, requests: make(chan *request, maxInFlight), cut: cut}
	p.links[address] = l
	worker := &linkWorker{access: p.cluster.Access(), settings: p.settings, limiter: p.limiter, reply: func(r *request) { tell(p.ctx, p.replies, r) }}
	if p.txn != nil {
		worker.transactionalID = &p.txn.session.TransactionalID
	}
	p.workers.Go(func() { worker.serve(ctx, l) })
	return l
}

// closeLink fails whatever the link still holds.
func (p *producer) closeLink(l *link) {
	if p.links[l.address] == l {
		delete(p.links, l.address)
		close(l.requests)
		l.cut()
	}
}
