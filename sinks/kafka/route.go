package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// widthTrust is how old a lookup may be for an event to be rejected because the topic lacks its partition.
const widthTrust = time.Second

// accept takes a parcel's records to their topics.
func (p *producer) accept(parcel *parcel) {
	now := time.Now()
	p.accepted++
	parcel.serial, p.held = p.accepted, append(p.held, parcel)
	if parcel.delivery != nil {
		p.heldBytes += parcel.bytes
	}
	if p.txn != nil {
		p.txn.add(p.env.Journal, parcel.delivery, now)
	}
	topics := make([]*topic, len(parcel.topics))
	for i, name := range parcel.topics {
		if p.topics[name] != nil || len(p.topics) < p.MaxTopics {
			topics[i] = p.activate(name)
			topics[i].usedAt = now
		}
	}
	for _, s := range parcel.spans {
		if t := topics[s.topic]; t != nil {
			p.offer(t, run{parcel, int(s.from), int(s.to)}, now)
			continue
		}
		parcel.rejectRun(int(s.from), int(s.to), "too many topics",
			fmt.Sprintf("topic: %s would be one more than the sink's max_topics, %d", parcel.topics[s.topic], p.MaxTopics))
	}
	p.bury(parcel)
	p.settle(parcel, 0)
}

// offer spreads records over a topic's partitions, unless they have to wait.
func (p *producer) offer(t *topic, r run, now time.Time) {
	if t.ready && (r.parcel == t.loaded || !t.backlogged() && len(t.waiting) == 0) {
		r.from = p.spread(t, r, now)
	}
	if r.from == r.to {
		return
	}
	if len(t.waiting) == 0 {
		t.waitingSince = now
	}
	t.waiting = append(t.waiting, r)
}

// offerAgain is for when a topic's waiting records may be able to go.
func (p *producer) offerAgain(t *topic, now time.Time) {
	runs, since := t.takeWaiting(), t.waitingSince
	for _, r := range runs {
		p.offer(t, r, now)
	}
	t.waitingSince = since
	for _, parcel := range p.held {
		p.bury(parcel)
	}
}

// takeWaiting empties the waiting records, and returns them in the topic's order.
func (t *topic) takeWaiting() []run {
	age := func(r run) int {
		if r.parcel == t.loaded {
			return 0
		}
		return r.parcel.serial
	}
	runs := t.waiting
	t.waiting = nil
	slices.SortFunc(runs, func(a, b run) int { return cmp.Or(cmp.Compare(age(a), age(b)), cmp.Compare(a.from, b.from)) })
	return runs
}

// spread adds records to chunks, and returns the index of the first that must wait for a lookup.
func (p *producer) spread(t *topic, r run, now time.Time) int {
	parcel, due := r.parcel, now
	if parcel.delivery != nil {
		due = now.Add(p.Linger)
	}
	for i := r.from; i < r.to; i++ {
		to, free := parcel.partition(i), false
		switch {
		case to >= t.width && now.Sub(t.lookedUpAt) > widthTrust:
			t.ready = false
			return i
		case to >= t.width:
			parcel.reject(i, "a missing partition", fmt.Sprintf("partition: topic %s has no partition %d, only 0 to %d", t.name, to, t.width-1))
			continue
		case to != anyPartition:
		case parcel.key(i) != nil:
			to = kafkaclient.PartitionForKey(parcel.key(i), t.width)
		default:
			to, free = t.turn, true
		}
		bytes := parcel.recordBytes(i)
		c := t.partitions[to].open(bytes, p.chunkBytes)
		if c == nil {
			if free {
				to = t.nextTurn()
			}
			c = t.partitions[to].newChunk(due)
		}
		c.add(parcel, i, bytes)
	}
	return r.to
}

// withdraw moves the records of a partition with none in flight back to those that wait.
func (p *producer) withdraw(from *partition) error {
	if p.txn != nil && from.doubted() {
		return doubt{fmt.Errorf("partition %d of %s may hold records that it has not acknowledged", from.id, from.topic.name)}
	}
	for len(from.queue) > 0 {
		c := from.queue[0]
		from.topic.waiting = append(from.topic.waiting, c.runs...)
		from.drop(c, p.txn != nil)
	}
	from.failing = false
	p.troubles.report(from.sending(), nil)
	return nil
}
