package simulation

import (
	"time"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/replication"
)

const (
	fetchTimeout = 500 * ms
	requestEvery = 100 * ms
)

// traffic is what a world keeps of a replica.
type traffic struct {
	syncing     *partition.State // the log that an fsync is under way for
	doomed      bool             // the next fsync fails
	asked       fetch            // the last
	askedAt     time.Time        // zero once it is answered
	parked      [maxBrokers + 1]*fetch
	requestedAt time.Time
}

func (w *world) chores(r *replica) {
	r.open()
	if w.healed || w.chance(0.3) {
		r.scan()
	}
	if w.chance(w.savedWatermarks) {
		r.disk().savedHW = r.log.HighWatermark()
	}
	r.role.Advance(w.now)
	w.serveParked(r)
	w.work(r)
}

// work begins whatever a replica has become able to do.
func (w *world) work(r *replica) {
	if r == nil || r.log == nil {
		return
	}
	r.mend()
	w.beginFsync(r)
	w.beginFetch(r)
	if w.now.Sub(r.requestedAt) > requestEvery {
		if c, ok := r.request(); ok {
			r.requestedAt = w.now
			w.propose(r.node, c)
			w.strikeAtProposal(r.ledger, c.ChangeISRs.Changes[0])
		}
	}
	if len(r.waiters) > 0 && !r.node.slowUntil.After(w.now) {
		r.answerWaiters()
	}
}

func (w *world) beginFsync(r *replica) {
	log, end := r.log, r.log.End()
	if r.syncing == log || log.SyncedEnd() == end {
		return
	}
	r.syncing = log
	takes, fails := w.nextFsync(r)
	w.after(takes, step{what: "ends an fsync to", detail: end, on: r.node, about: r.ledger, do: func() {
		if r.gone() || r.log != log {
			return
		}
		if r.syncing = nil; fails {
			w.note("it fails")
			r.failSync()
		} else {
			r.synced(end)
			w.serveParked(r)
		}
		w.work(r)
	}})
}

func (w *world) beginFetch(r *replica) {
	f, ok := r.nextFetch()
	if !ok || f == r.asked && w.now.Sub(r.askedAt) < fetchTimeout {
		return
	}
	r.asked, r.askedAt = f, w.now
	w.send(r.node.id, w.lateMessages, step{what: "takes a fetch", detail: f, on: w.node(f.leader), about: r.ledger, do: func() {
		if leader := r.replicas[f.leader]; leader != nil && !w.partedUntil[r.ledger].After(w.now) {
			w.serve(leader, f, true)
			w.work(leader)
		}
	}})
}

// serve answers a fetch. With mayWait, one that finds nothing new waits for the next fsync or tick.
func (w *world) serve(leader *replica, f fetch, mayWait bool) {
	reply, ok := leader.serve(f, w.fetchLimit)
	if mayWait && (!ok || reply.answer.Kind == replication.Copy && len(reply.slots) == 0) {
		leader.parked[f.from.ID] = &f
		return
	}
	if !ok {
		return
	}
	to := w.node(f.from.ID)
	w.send(leader.node.id, w.lateMessages, step{what: "takes an answer", detail: reply.answer, on: to, about: leader.ledger, do: func() {
		if r := leader.replicas[to.id]; r != nil && to.session() == f.from {
			if r.follow(reply); r.asked == f {
				r.askedAt = time.Time{}
			}
			w.work(r)
		}
	}})
}

func (w *world) serveParked(leader *replica) {
	for id, f := range leader.parked {
		if f != nil {
			leader.parked[id] = nil
			w.serve(leader, *f, false)
		}
	}
}
