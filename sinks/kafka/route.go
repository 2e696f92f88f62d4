package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// accept spreads a parcel's records over the partitions' chunks.
func (p *producer) accept(parcel *parcel) {
	p.held = append(p.held, parcel)
	p.heldBytes += parcel.bytes
	if parcel.unsettled == 0 {
		p.letGo(parcel)
		return
	}
	due := time.Now().Add(p.Linger)
	for i := range parcel.events.Len() {
		p.route(parcel, i, due)
	}
}

func (p *producer) route(parcel *parcel, i int, due time.Time) {
	bytes := parcel.recordBytes(i)
	to, free := p.turn, false
	switch {
	case p.Partition != nil:
		to = int(*p.Partition)
	case parcel.key(i) != nil:
		to = kafkaclient.PartitionForKey(parcel.key(i), p.topicWidth)
	default:
		free = true
	}
	c := p.partitions[to].open(bytes, p.chunkBytes)
	if c == nil {
		if free {
			to = p.nextTurn()
		}
		c = p.partitions[to].newChunk(due)
	}
	c.add(parcel, i, bytes)
}

// nextTurn moves keyless records on to the next partition, passing over those in trouble.
func (p *producer) nextTurn() int {
	for range p.topicWidth {
		p.turn = (p.turn + 1) % p.topicWidth
		if next := p.partitions[p.turn]; next.leader != "" && !next.failing {
			break
		}
	}
	return p.turn
}

func (p *producer) startLookup(needIdentity bool) {
	if p.lookingUp {
		return
	}
	p.lookingUp = true
	needIdentity = needIdentity || slices.ContainsFunc(p.partitions, (*partition).lacksIdentity)
	p.workers.Go(func() {
		if found, err := p.directory.lookup(p.ctx, needIdentity); err == nil {
			p.lookups <- found
		}
	})
}

func (p *producer) onLookup(found topology) {
	p.lookingUp = false
	if p.topicWidth == 0 {
		p.turn = rand.IntN(len(found.leaders)) // so that a fleet does not start on one partition
	}
	p.topicWidth = len(found.leaders)
	p.turn %= p.topicWidth
	for len(p.partitions) < p.topicWidth {
		p.partitions = append(p.partitions, newPartition(int32(len(p.partitions)), p.idempotent()))
	}
	now := time.Now()
	for id, partition := range p.partitions {
		if found.identity != nil && (found.newCluster || partition.lacksIdentity()) {
			partition.renewal = found.identity
		}
		if id >= p.topicWidth {
			p.evacuate(partition, now)
			continue
		}
		if partition.leader = found.leaders[id]; partition.leader == "" && len(partition.queue) > 0 {
			partition.pause(now)
			p.report(partition, errors.New("it has no leader"))
		}
	}
}

// evacuate routes the records of a partition that no longer exists again.
func (p *producer) evacuate(gone *partition, now time.Time) {
	if gone.leader = ""; gone.inFlight > 0 {
		return // their failure brings another lookup
	}
	chunks := gone.queue
	*gone = *newPartition(gone.id, gone.idempotent)
	for _, c := range chunks {
		if c.state == settled {
			continue
		}
		for parcel, i := range c.all() {
			p.route(parcel, i, now)
		}
	}
	p.report(gone, nil)
}

func (p *producer) report(partition *partition, err error) {
	p.env.Status.Report(fmt.Sprintf("sending to partition %d of %s", partition.id, p.Topic), err)
}
