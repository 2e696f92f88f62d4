package kafka

import (
	"math"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

const (
	// maxInFlight is how many batches a broker remembers for each producer and partition.
	maxInFlight = 5
	// provenFor is how long after a success we count on the broker still knowing our sequence.
	provenFor = 10 * time.Second
)

// partition keeps one partition's chunks in order through failures. It does no I/O.
//
// Several chunks are in flight only while the broker is known to be checking our sequence, and so
// refuses a chunk whose predecessor failed. A broker that does not know the producer, or one that
// is not idempotent, would store them out of order. After a failure, nothing is sent until every
// reply is in; then sending starts again from the oldest chunk, alone.
type partition struct {
	topic      *topic
	id         int32
	idempotent bool
	leader     string // its address; empty when unknown or in doubt
	link       *link  // that the chunks in flight were given to

	queue    []*chunk
	inFlight int
	provenAt time.Time

	next      stamp  // for the next new chunk; noStamp until there is a producer id
	renewal   *stamp // to number all unsettled chunks from, once none is in flight
	enrolled  bool   // in the open transaction
	boardedAt int    // the producer's count of chunks when it last sent one

	failing bool // replies are still due for chunks sent before a failure was known
	retryAt time.Time
	backOff *backoff.ExponentialBackOff
}

func newPartition(t *topic, id int32, idempotent bool) *partition {
	return &partition{topic: t, id: id, idempotent: idempotent, next: noStamp, backOff: retry.NewBackOff()}
}

// open returns the chunk that has room for a record, or nil.
func (p *partition) open(recordBytes, limitBytes int) *chunk {
	if len(p.queue) == 0 {
		return nil
	}
	last := p.queue[len(p.queue)-1]
	if last.closed = last.closed || last.bytes+recordBytes > limitBytes; last.closed {
		return nil
	}
	return last
}

func (p *partition) newChunk(due time.Time) *chunk {
	c := &chunk{partition: p, bytes: batchOverheadBytes, due: due, stamp: noStamp}
	p.queue = append(p.queue, c)
	return c
}

// lacksIdentity reports whether the partition can't send until it is given a new producer id.
func (p *partition) lacksIdentity() bool {
	return p.idempotent && p.renewal == nil && p.next == noStamp
}

// needsLookup reports whether only fresh metadata keeps the partition from sending.
func (p *partition) needsLookup() bool {
	return len(p.queue) > 0 && p.inFlight == 0 && (p.leader == "" || p.lacksIdentity())
}

// candidate returns the chunk to send next, and the time from which it may go. It returns nil when
// there is none, or when a reply or a lookup must come first.
func (p *partition) candidate(now time.Time) (*chunk, time.Time) {
	pipelined := p.idempotent && now.Sub(p.provenAt) < provenFor
	if p.leader == "" || p.lacksIdentity() || p.inFlight > 0 && (p.failing || p.renewal != nil || !pipelined) {
		return nil, now
	}
	for _, c := range p.queue[:min(len(p.queue), maxInFlight)] {
		switch {
		case c.state != waiting:
		case c.closed || c.due.Before(p.retryAt):
			return c, p.retryAt
		default:
			return c, c.due
		}
	}
	return nil, now
}

// send marks the candidate as in flight, and numbers it if it is new.
func (p *partition) send(c *chunk, now time.Time) {
	if p.renewal != nil {
		for _, queued := range p.queue {
			queued.sequenced = false
		}
		p.next, p.renewal, p.provenAt = *p.renewal, nil, time.Time{}
	}
	if p.idempotent && !c.sequenced {
		c.stamp, c.sequenced = p.next, true
		p.next = p.next.after(c.records)
	}
	c.state, c.closed, c.sentAt = inFlight, true, now
	p.inFlight++
	p.failing = false
}

// succeeded notes that the broker has stored a chunk.
func (p *partition) succeeded(c *chunk, now time.Time) {
	p.inFlight--
	if !p.failing {
		// Among refused times another refusal is likely, and all in flight behind it would be sent in vain.
		if c.refused.none() && c.lesson.none() {
			p.provenAt = now
		}
		p.backOff.Reset()
	}
	p.settle(c)
}

// failed puts a chunk back in line. It reports whether this is the first failure of those in
// flight; the errors of later chunks only follow from it.
func (p *partition) failed(c *chunk) (first bool) {
	p.inFlight--
	c.state = waiting
	first, p.failing, p.provenAt = !p.failing, true, time.Time{}
	return first
}

func (p *partition) settle(c *chunk) {
	c.state = settled
	for len(p.queue) > 0 && p.queue[0].state == settled {
		p.queue[0], p.queue = nil, p.queue[1:]
	}
}

// pause holds the partition back for a growing while, and until its leader has been looked up.
func (p *partition) pause(now time.Time) {
	p.leader, p.retryAt = "", now.Add(p.backOff.NextBackOff())
}

// split replaces a chunk that the broker refused with its halves.
func (p *partition) split(c *chunk) {
	first, second := c.halves()
	at := slices.Index(p.queue, c)
	p.queue = slices.Replace(p.queue, at, at+1, first, second)
}

// doubted reports whether a chunk that has not been acknowledged may be stored.
func (p *partition) doubted() bool {
	return slices.ContainsFunc(p.queue, func(c *chunk) bool { return c.doubted && c.state != settled })
}

// drop takes the oldest chunk out of line unsent. Outside a transaction, its sequence numbers don't go to later
// records: had an earlier try been stored after all, the broker would take those for a resend. A transaction
// can't choose its epoch, so it uses them again, and must be given up if the partition is doubted.
func (p *partition) drop(c *chunk, transactional bool) {
	p.settle(c)
	switch {
	case !c.sequenced:
	case !transactional:
		p.restartSequence()
	case p.renewal == nil:
		p.renewal = new(c.stamp)
	}
}

// restartSequence starts again from zero under the next epoch, which brokers let a producer choose.
func (p *partition) restartSequence() {
	switch {
	case p.renewal != nil || p.next == noStamp:
	case p.next.Epoch < math.MaxInt16-1:
		p.renewal = &stamp{Producer: kafkaclient.Producer{ID: p.next.ID, Epoch: p.next.Epoch + 1}}
	default:
		p.next = noStamp
	}
}
