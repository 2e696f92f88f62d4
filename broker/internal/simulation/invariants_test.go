package simulation

import (
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// check tests the invariants. After an unclean election these remain: the maximal ISR, that logs
// with one entry in common agree before it (replica.store), and that what was acknowledged since
// that election survives (checkAcksSurvive).
func (l *ledger) check() {
	if l.deleted {
		return
	}
	if len(l.state.ISR)+len(l.state.ELR) == 0 && !l.stranded {
		l.failf("%v has no eligible replica left", l)
	}
	if l.state.Leader != metadata.NoLeader {
		l.checkMaximalISR(l.replicas[l.state.Leader])
	}
	if !l.clean() {
		return
	}
	for _, r := range l.replicas {
		if r != nil && r.log != nil {
			l.checkHighWatermark(r)
			l.checkLatest(r)
		}
	}
	l.checkHoldCommitted(l.state.ISR)
	l.checkHoldCommitted(l.state.ELR)
}

// checkHighWatermark requires that logs match below their high watermarks, now and at any earlier time.
func (l *ledger) checkHighWatermark(r *replica) {
	e := r.disk().lastBelow(r.log.HighWatermark())
	if e.depth >= len(l.committed) {
		l.extend(e)
	}
	if e != origin && l.committed[e.depth] != e {
		l.failf("committed records differ: %v has %v below its high watermark, where %v was committed", r, e, l.committed[e.depth])
	}
}

// extend takes e and all before it as committed.
func (l *ledger) extend(e *entry) {
	if e.depth > len(l.committed) {
		l.extend(e.previous)
	}
	if e.previous != l.tip() {
		l.failf("committed records differ: %v commits %v after %v, where %v was committed", l, e, e.previous, l.tip())
	}
	l.committed = append(l.committed, e)
	if sent := e.sent; sent.producer != noProducer && !l.gapped {
		if want := l.next[sent.producer]; sent.ordinal != want {
			l.failf("repeated or out of order: %v commits batch %d of producer %d at %v, and %d is next", l, sent.ordinal, sent.producer, e, want)
		}
		l.next[sent.producer]++
	}
}

// checkHoldCommitted requires that no election of one of these brokers could lose a committed record.
func (l *ledger) checkHoldCommitted(brokers []int32) {
	for _, id := range brokers {
		if d := l.disks[id]; l.tip() != origin && !l.destroyed[id] && (d == nil || !d.holds(l.tip())) {
			l.failf("a committed record is at risk: broker %d may be elected for %v, and lacks %v", id, l, l.tip())
		}
	}
}

// checkMaximalISR requires that the leader knows or has proposed each member of the controller's ISR.
func (l *ledger) checkMaximalISR(leader *replica) {
	if leader == nil || leader.role.Assigned().LeaderEpoch != l.state.LeaderEpoch {
		return
	}
	for _, id := range l.state.ISR {
		if !slices.Contains(leader.role.Assigned().ISR, id) && !leader.mayHaveProposed(id) {
			l.failf("the maximal ISR of %v lacks broker %d", leader, id)
		}
	}
}

func (r *replica) mayHaveProposed(id int32) bool {
	if !r.role.HasProposal() {
		return false
	}
	change, _ := r.role.Request(r.now) // which shows a withdrawal in place of the proposal
	return change.Withdraw != "" || slices.ContainsFunc(change.Add, func(s metadata.Session) bool { return s.ID == id })
}

// checkLatest requires that "latest" never goes back. A leader that has been deposed, and does not
// know it yet, may lag behind its successor; it must only not go back on its own word.
func (l *ledger) checkLatest(r *replica) {
	if r.role.Following() != metadata.NoLeader || !r.leads(partition.NoEpoch) || r.role.CheckLatest() != nil {
		return
	}
	latest, floor := r.log.HighWatermark(), r.latest
	if r.role.Assigned().LeaderEpoch == l.state.LeaderEpoch {
		floor = l.lastNamed
	}
	if latest < floor {
		l.failf("the latest offset goes back: %v names %d after %d", r, latest, floor)
	}
	r.latest, l.lastNamed = latest, max(l.lastNamed, latest)
}

// checkRead requires that every read of an offset gives the same.
func (l *ledger) checkRead(e *entry) {
	if l.clean() && (e.depth >= len(l.committed) || l.committed[e.depth] != e) {
		l.failf("a consumer of %v read %v, which is not committed", l, e)
	}
}

// checkAck requires an acknowledged batch at its offset, in the log that ends with last.
func (l *ledger) checkAck(w waiter, last *entry) {
	for last.base > w.ticket.BaseOffset {
		last = last.previous
	}
	if last.sent != w.payload || last.base != w.ticket.BaseOffset {
		l.failf("an acknowledged record is not committed: %v lacks batch %d of producer %d at %d", l, w.ordinal, w.producer, w.ticket.BaseOffset)
	}
}

func (l *ledger) checkAcksSurvive() {
	for _, w := range l.acks {
		if w.leaderEpoch >= l.uncleanEpoch {
			l.checkAck(w, l.disks[l.state.Leader].last())
		}
	}
}
