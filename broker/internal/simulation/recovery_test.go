package simulation

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// awaitRecovery requires that a healed world comes to rest, with nothing lost.
func (w *world) awaitRecovery() {
	deadline := w.now.Add(recoverIn)
	for err := w.unrest(); err != nil; err = w.unrest() {
		if w.now.After(deadline) {
			w.failf("no recovery: %v", err)
		}
		w.rescue()
		w.runFor(200 * ms)
	}
	for l := range w.live {
		l.checkAcksSurvive()
	}
}

// unrest returns the first thing that has yet to happen.
func (w *world) unrest() error {
	for _, n := range w.nodes {
		if n.epoch == 0 || n.applied < w.index() || !w.image().Brokers[n.id].Active() {
			return fmt.Errorf("broker %d is not serving", n.id)
		}
	}
	for l := range w.live {
		if err := l.unrest(); err != nil {
			return err
		}
	}
	for _, p := range w.producers {
		if !p.deleted && len(p.window) > 0 {
			return fmt.Errorf("producer %d of %v still has batch %d", p.producerID, p.ledger, p.window[0].ordinal)
		}
	}
	for _, c := range w.consumers {
		if !c.deleted && c.last.end != c.disks[c.state.Leader].last().end {
			return fmt.Errorf("the consumer of %v is still at %v", c.ledger, c.last)
		}
	}
	return nil
}

func (l *ledger) unrest() error {
	p := l.state
	if p.Leader == metadata.NoLeader || p.Move != nil || len(p.ISR) < len(p.Replicas) {
		return fmt.Errorf("%v is not fully in sync", l)
	}
	last := l.disks[p.Leader].last()
	for _, n := range l.nodes {
		switch r, d := l.replicas[n.id], l.disks[n.id]; {
		case !slices.Contains(p.Replicas, n.id):
		case r.log == nil || d.last() != last || r.log.HighWatermark() != last.end:
			return fmt.Errorf("%v has not committed all of the leader's log", r)
		case d.firstHole() >= 0 && len(p.Replicas) > 1:
			return fmt.Errorf("%v is still damaged", r)
		}
	}
	return nil
}
