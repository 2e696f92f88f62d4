package simulation

import (
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// The faults here come in sequences, or at moments, that chance alone would seldom hit.

func (w *world) strikeAfter(delay time.Duration, l *ledger, strike func()) {
	w.after(delay, step{what: "a fault", do: func() {
		if !w.healed && !l.deleted {
			strike()
		}
	}})
}

func (w *world) killLeader(l *ledger) {
	if l.state.Leader != metadata.NoLeader {
		w.kill(w.node(l.state.Leader), l)
	}
}

// strikeAtProposal aims at a follower that is about to join the ISR.
func (w *world) strikeAtProposal(l *ledger, change metadata.ISRChange) {
	if change.Add != nil && w.mishap(0.1) {
		f := oneOf(w, (*world).wipe, (*world).damage, (*world).pause, (*world).stallJoin)
		w.strikeAfter(w.upTo(10*ms), l, func() { f(w, w.node(change.Add[0].ID), l) })
	}
}

// stallJoin stops a follower's fetches, and keeps from its leader that it has joined.
func (w *world) stallJoin(follower *node, l *ledger) {
	if leader := l.state.Leader; leader != metadata.NoLeader {
		w.note("stall the join", follower.id, l)
		until := w.now.Add(2 * sessionTimeout)
		w.cutUntil[follower.id][leader], w.node(leader).deafUntil = until, until
	}
}

// flipLeaders restarts one leader after another while followers cannot reach them, so that each is
// left with records of its own.
func (w *world) flipLeaders(_ *node, l *ledger) {
	var delay time.Duration
	for range 6 {
		delay += 100*ms + w.upTo(300*ms)
		w.strikeAfter(delay, l, func() { w.killLeader(l) })
	}
	w.note("part the replicas", l)
	w.partedUntil[l] = w.now.Add(delay)
}

// blackOut lets one replica fall behind, and then restarts them all, with stale high watermarks.
func (w *world) blackOut(behind *node, l *ledger) {
	w.pause(behind, l)
	w.commitAndSpread(metadata.Command{FenceBroker: &metadata.Session{ID: behind.id, Epoch: behind.epoch}})
	w.strikeAfter(behind.pausedUntil.Sub(w.now), l, func() {
		for _, id := range l.state.Replicas {
			w.kill(w.node(id), l)
		}
	})
}

// stallFsync has a follower's next fsync hang and then fail. Meanwhile its leader dies, so it may be
// elected with a tail that it is about to lose.
func (w *world) stallFsync(_ *node, l *ledger) {
	for _, id := range l.state.Replicas {
		if r := l.replicas[id]; r != nil && id != l.state.Leader {
			r.doomed = true
			return
		}
	}
}

// nextFsync returns how long an fsync takes, and whether it fails.
func (w *world) nextFsync(r *replica) (takes time.Duration, fails bool) {
	if !r.doomed {
		return w.delay(w.lateFsyncs), w.mishap(w.failingFsyncs)
	}
	r.doomed = false
	w.strikeAfter(30*ms, r.ledger, func() { w.killLeader(r.ledger) })
	return w.upTo(sessionTimeout), true
}
