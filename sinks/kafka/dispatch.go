package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// dispatch sends all that may go now, and returns when to look again if nothing happens before.
func (p *producer) dispatch(now time.Time) (wake time.Time) {
	for {
		var requests map[*link]*request
		requests, wake = p.gather(now)
		if len(requests) == 0 {
			return wake
		}
		for l, r := range requests {
			l.inFlight++
			l.used = true
			l.requests <- r // has room for all that may be in flight
		}
	}
}

// gather makes at most one request for each link, with at most one chunk of each partition.
func (p *producer) gather(now time.Time) (requests map[*link]*request, wake time.Time) {
	requests, wake = map[*link]*request{}, now.Add(refreshInterval)
	ripe := func(at time.Time) bool {
		if at.After(now) && at.Before(wake) {
			wake = at
		}
		return !at.After(now)
	}
	hurry := p.draining || p.full() // no more records are coming, so lingering is of no use
	start := p.firstAsked
	for n := range p.partitions {
		id := (start + n) % len(p.partitions)
		partition := p.partitions[id]
		if partition.needsLookup() && ripe(partition.retryAt) {
			p.startLookup(false)
		}
		c, from := partition.candidate(now)
		if hurry {
			from = partition.retryAt
		}
		if c != nil && c.bytes > maxRecordBytes {
			partition.settle(c) // it never had sequence numbers
			p.bury(c, sarama.ErrMessageSizeTooLarge)
			wake = now
		} else if c != nil && ripe(from) && p.board(requests, c) {
			p.firstAsked = id + 1
		}
	}
	return requests, wake
}

// board adds a chunk to its leader's request, and reports whether there was room.
func (p *producer) board(requests map[*link]*request, c *chunk) bool {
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
	partition.send(c)
	r.chunks, r.records, r.bytes = append(r.chunks, c), r.records+c.records, r.bytes+c.bytes
	return true
}

func (p *producer) linkTo(address string) *link {
	if l := p.links[address]; l != nil {
		return l
	}
	ctx, cut := context.WithCancel(context.WithoutCancel(p.ctx))
	l := &link{address: address, requests: make(chan *request, maxInFlight), cut: cut}
	p.links[address] = l
	worker := &linkWorker{encoder{settings: p.settings}, p.limiter, func(r *request) { tell(p.ctx, p.replies, r) }}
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

func (p *producer) onReply(r *request) {
	r.link.inFlight--
	if r.err != nil {
		p.closeLink(r.link)
	}
	now := time.Now()
	for _, c := range r.chunks {
		err := r.err
		if err == nil && r.response != nil {
			err = errorOf(r.response.GetBlock(p.Topic, c.partition.id))
		}
		if err == nil {
			p.onStored(c, now)
		} else if c.partition.failed(c) {
			p.mend(c, err, now)
		}
	}
}

func (p *producer) onStored(c *chunk, now time.Time) {
	c.partition.succeeded(c, now)
	if !c.partition.failing {
		p.report(c.partition, nil)
	}
	p.env.Status.Count("delivered_events", int64(c.records))
	p.release(c)
}

func (p *producer) mend(c *chunk, err error, now time.Time) {
	partition := c.partition
	switch remedy := remedyFor(err); {
	case remedy == restamp && !c.restamped:
		c.restamped = true
		p.env.Status.Count("restamped_events", int64(c.records))
		p.toldOfRestamp.Do(func() {
			p.env.Log.Warn("the topic refuses the events' times, so these batches go with the present time", "error", err)
		})
	case remedy != shrink && remedy != isolate:
		if remedy == renumber {
			partition.restartSequence()
		}
		partition.pause(now)
		p.report(partition, err)
		p.env.Status.Count("retried_batches", 1)
	case c.records == 1:
		partition.drop(c)
		p.bury(c, err)
	default:
		if remedy == shrink {
			p.shrinkBelow(c)
		}
		partition.split(c)
		p.env.Status.Count("split_batches", 1)
	}
}

// shrinkBelow keeps later chunks from being refused as c was, unless c is mostly one record, which
// may be too large by itself.
func (p *producer) shrinkBelow(c *chunk) {
	largest := 0
	for parcel, i := range c.all() {
		largest = max(largest, parcel.recordBytes(i))
	}
	if largest < c.bytes/2 {
		p.chunkBytes = min(p.chunkBytes, c.bytes/2)
	}
}

// bury moves a chunk's one record to the dead-letter store. That may have to wait for room, so
// it happens aside; the record's parcel is not acknowledged until then, and no new one is taken,
// since a restart would repeat all that went after it.
func (p *producer) bury(c *chunk, cause error) {
	only := c.runs[0]
	if errors.Is(cause, sarama.ErrMessageSizeTooLarge) {
		cause = errors.New("too large for its max.message.bytes")
	}
	reason := fmt.Sprintf("topic %s refused a record of %d bytes: %v", p.Topic, len(only.parcel.values.Body(only.from)), cause)
	letter := only.parcel.events.Select(only.from)
	p.burials++
	p.workers.Go(func() {
		defer letter.Release()
		if p.env.DeadLetters.Put(p.ctx, letter, reason) == nil {
			tell(p.ctx, p.buried, c)
		}
	})
}
