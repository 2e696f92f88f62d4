package simulation

import (
	"time"

	"github.com/google/uuid"
)

// clients is the address of every producer and consumer.
const clients = 0

// climate is how badly the network and the disks behave. Each seed has its own, since some faults
// show only when much else goes right.
type climate struct {
	loss, repetition float64
	lateMessages     float64
	lateProposals    float64
	lateImages       float64
	lateFsyncs       float64
	failingFsyncs    float64
	savedWatermarks  float64
	fetchLimit       int // in batches
}

func (w *world) drawClimate() climate {
	return climate{
		loss:            oneOf(w, 0, 0.01, 0.1),
		repetition:      oneOf(w, 0, 0.02, 0.1),
		lateMessages:    oneOf(w, 0, 0.03, 0.2),
		lateProposals:   oneOf(w, 0, 0.1, 0.6),
		lateImages:      oneOf(w, 0, 0.1, 0.5),
		lateFsyncs:      oneOf(w, 0, 0.05, 0.4),
		failingFsyncs:   oneOf(w, 0, 0.02, 0.2),
		savedWatermarks: oneOf(w, 0.02, 0.5),
		fetchLimit:      oneOf(w, 1, 3, 100),
	}
}

// delay is short, except with the chance late.
func (w *world) delay(late float64) time.Duration {
	if w.mishap(late) {
		return w.upTo(oneOf(w, 100*ms, 400*ms, 1500*ms))
	}
	return w.upTo(10 * ms)
}

func (w *world) reaches(from, to int32) bool {
	return w.healed || !w.cutUntil[from][to].After(w.now)
}

func (w *world) loses(from, to int32) bool { return !w.reaches(from, to) || w.mishap(w.loss) }

// send has a step taken at its broker, or at the clients, any number of times.
func (w *world) send(from int32, late float64, s step) {
	to := int32(clients)
	if s.on != nil {
		to = s.on.id
	}
	if w.loses(from, to) {
		return
	}
	w.after(w.delay(late), s)
	if w.mishap(w.repetition) {
		w.after(w.delay(0.5), s)
	}
}

// connection carries produces to one start of a broker. They keep their order, and none follows
// one that was lost. The broker still reads them when their producer has given up.
type connection struct {
	to          *node
	incarnation uuid.UUID
	queue       []produce
	broken      bool
}

func connect(n *node) *connection { return &connection{to: n, incarnation: n.incarnation} }

func (w *world) sendProduce(c *connection, l *ledger, p produce) {
	if c.broken = c.broken || w.loses(clients, c.to.id); c.broken {
		return
	}
	p.underWay++
	c.queue = append(c.queue, p)
	w.after(w.delay(w.lateMessages), step{what: "takes a produce", on: c.to, about: l, do: func() {
		first := c.queue[0]
		c.queue = c.queue[1:]
		first.underWay--
		if c.to.up() && c.to.incarnation == c.incarnation {
			c.to.produce(l, first)
			w.work(l.replicas[c.to.id])
		}
	}})
}
