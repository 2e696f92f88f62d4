package simulation

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

const (
	maxInFlight    = 5
	produceTimeout = 700 * ms
)

// producer is idempotent, and asks for acks=all.
type producer struct {
	*ledger
	producerID int64
	sequence   int32
	made       int
	window     []*payload // from the first that is not acknowledged
	connection *connection
	sent       int // of the window, on this connection
	heardAt    time.Time
}

// consumer reads from the start, and checks its position whenever the leader epoch changes.
type consumer struct {
	*ledger
	last        *entry
	leaderEpoch int32 // in which that was last found valid
}

func (w *world) addClients(l *ledger) {
	p, c := w.newProducer(l), &consumer{ledger: l, last: origin}
	w.producers, w.consumers = append(w.producers, p), append(w.consumers, c)
	w.repeat(oneOf(w, 100*ms, 300*ms), step{what: "the clients act", about: l, do: func() {
		if l.deleted {
			return
		}
		if w.chance(0.2) && len(p.window) == 0 {
			*p = *w.newProducer(l)
		}
		w.produceMore(p)
		if w.mishap(0.5) {
			w.produceUnsafely(l)
		}
		if w.chance(0.3) {
			w.consume(c)
		}
	}})
}

func (w *world) newProducer(l *ledger) *producer {
	w.lastID++
	return &producer{ledger: l, producerID: int64(w.lastID)}
}

// askForLeader returns the metadata that some broker gives, which may be stale.
func (w *world) askForLeader(l *ledger) (metadata.Partition, bool) {
	p, ok := l.in(oneOf(w, w.nodes...).view())
	return p, ok && p.Leader != metadata.NoLeader
}

func (w *world) produceMore(p *producer) {
	for len(p.window) < maxInFlight && w.mishap(0.5) {
		size := 1 + w.random.IntN(3)
		batch := newPayload(p.producerID, 0, p.sequence, size)
		batch.ordinal = p.made
		p.window, p.sequence, p.made = append(p.window, batch), p.sequence+int32(size), p.made+1
	}
	if p.sent == 0 {
		p.heardAt = w.now
	}
	if p.connection == nil || w.now.Sub(p.heardAt) > produceTimeout {
		known, ok := w.askForLeader(p.ledger)
		if !ok {
			return
		}
		p.connection, p.sent, p.heardAt = connect(w.node(known.Leader)), 0, w.now
	}
	for ; p.sent < len(p.window); p.sent++ {
		c, batch := p.connection, p.window[p.sent]
		w.sendProduce(c, p.ledger, produce{batch, true, func(_ partition.Placement, err error) {
			w.send(c.to.id, w.lateMessages, step{what: "the producer hears", detail: err, about: p.ledger, do: func() {
				if p.connection == c {
					w.takeReply(p, batch, err)
				}
			}})
		}})
	}
}

func (w *world) takeReply(p *producer, batch *payload, err error) {
	switch {
	case err == nil:
		batch.acked, p.heardAt = true, w.now
		for len(p.window) > 0 && p.window[0].acked {
			p.window, p.sent = p.window[1:], p.sent-1
		}
	case errors.Is(err, kerr.OutOfOrderSequenceNumber) && (p.gapped || !p.clean()):
		*p = *w.newProducer(p.ledger) // the partition may have lost what came before
	default:
		p.connection = nil
	}
}

// produceUnsafely sends one batch with acks=1, and never again.
func (w *world) produceUnsafely(l *ledger) {
	if known, ok := w.askForLeader(l); ok {
		batch := newPayload(noProducer, -1, -1, 1+w.random.IntN(3))
		w.sendProduce(connect(w.node(known.Leader)), l, produce{batch, false, func(partition.Placement, error) {}})
	}
}

func (w *world) consume(c *consumer) {
	known, ok := w.askForLeader(c.ledger)
	if !ok {
		return
	}
	w.send(clients, w.lateMessages, step{what: "takes a read", on: w.node(known.Leader), about: c.ledger, do: func() {
		if r := c.replicas[known.Leader]; r != nil && !c.deleted && known.LeaderEpoch >= c.leaderEpoch && r.leads(known.LeaderEpoch) {
			c.validate(r, known.LeaderEpoch)
			c.readFrom(r)
		}
	}})
}

func (c *consumer) validate(r *replica, leaderEpoch int32) {
	end := r.log.End()
	if leaderEpoch > c.leaderEpoch && c.last != origin {
		c.count(positionsValidated)
		_, end = r.role.EpochEnd(c.last.batch.LeaderEpoch())
	}
	if c.leaderEpoch = leaderEpoch; end < c.last.end && c.clean() {
		c.failf("%v tells a consumer that has read %v that the log was cut at %d", r, c.last, end)
	}
	if end < c.last.end || r.log.CheckFetch(c.last.end) != nil {
		c.last = r.disk().before
	}
}

func (c *consumer) readFrom(r *replica) {
	slots, _ := r.read(c.last.end, r.log.HighWatermark(), 100)
	for _, s := range slots {
		c.count(batchesRead)
		c.checkRead(s.entry)
		c.last = s.entry
	}
}
