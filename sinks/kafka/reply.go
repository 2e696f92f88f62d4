package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// onReply returns an error only to end a transaction.
func (p *producer) onReply(r *request) error {
	now := time.Now()
	r.link.inFlight--
	p.inFlight--
	if p.heardAt = now; r.err != nil {
		p.closeLink(r.link)
	}
	for _, c := range r.chunks {
		partition, err := c.partition, r.err
		if err == nil && r.response != nil {
			err = errorOf(r.response.GetBlock(partition.topic.name, partition.id))
		}
		c.doubted = c.doubted || err != nil && remedyFor(err) == resend
		if p.txn != nil && partition.renewal != nil && (err == nil || c.doubted) {
			return doubt{fmt.Errorf("partition %d of %s may hold records after one that it refused", partition.id, partition.topic.name)}
		}
		if err == nil {
			p.onStored(c, now)
		} else if partition.failed(c) {
			if err := p.mend(c, err, now); err != nil {
				return doubt{fmt.Errorf("%s: %w", partition.sending(), err)}
			}
		}
	}
	return nil
}

func (p *producer) onStored(c *chunk, now time.Time) {
	partition, t := c.partition, c.partition.topic
	partition.succeeded(c, now)
	partition.learn(c.lesson)
	if !partition.failing && len(p.troubles.present) > 0 {
		p.troubles.report(partition.sending(), nil)
	}
	if t.ready && !t.refusedSince.IsZero() {
		p.troubles.report(t.sending(), nil)
		if t.backOff.Reset(); len(t.files) <= 1 {
			t.refusedSince = time.Time{}
		}
	}
	if p.txn != nil {
		p.txn.records += c.records
		p.txn.restamped += c.retimed()
	} else {
		p.noteDelivered(c.records, c.retimed())
	}
	p.release(c.runs)
}

func (p *producer) noteDelivered(records, restamped int) {
	p.troubles.delivered()
	p.env.Status.Count("delivered_events", int64(records))
	if restamped > 0 {
		p.env.Status.Count("restamped_events", int64(restamped))
	}
}

// mend deals with the first of a partition's chunks to fail. It returns the error if a transaction can't get over it.
func (p *producer) mend(c *chunk, err error, now time.Time) error {
	partition := c.partition
	remedy := remedyFor(err)
	badTime := remedy == restamp && !c.restamped && p.Timestamp != "now"
	if !badTime {
		c.lesson = refusedTimes{} // the window or the clock may move before it is stored
	}
	switch {
	// A broker would not know the halves of a chunk that it has stored. A transaction is done again instead.
	case badTime && (c.records == 1 || c.doubted && c.sequenced && p.txn == nil):
		partition.retime(c)
		p.toldOfRestamp.Do(func() {
			p.env.Log.Warn("the topic refuses some events' times, so those events go with the present time", "error", err)
		})
	case remedy == renumber && p.txn != nil:
		return err
	// Replicas often go missing under a chunk that is stored after all. Only as it is can that one be known again.
	case remedy == await && p.fixed == nil && (!partition.doubted() || !errors.Is(err, sarama.ErrNotEnoughReplicas)):
		p.refuse(partition.topic, partition.topic.sending(), err, now)
		p.env.Status.Count("retried_batches", 1)
	case remedy != shrink && remedy != isolate && !badTime:
		if remedy == renumber {
			partition.restartSequence()
		}
		partition.pause(now)
		p.troubles.fail(partition.sending(), err)
		p.env.Status.Count("retried_batches", 1)
	case p.txn != nil && partition.doubted():
		return err
	case c.records == 1:
		partition.drop(c, p.txn != nil)
		p.buryRecord(c, err)
	default:
		if remedy == shrink {
			p.shrinkBelow(c)
		}
		partition.split(c)
		p.env.Status.Count("split_batches", 1)
	}
	return nil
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
