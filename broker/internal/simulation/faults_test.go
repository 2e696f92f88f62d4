package simulation

import (
	"slices"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// fault is something that befalls a broker or a partition, or that an operator does to it.
type fault func(*world, *node, *ledger)

var faults = []fault{
	(*world).kill, (*world).kill, (*world).stop, (*world).wipe, (*world).loseDisk,
	(*world).pause, (*world).deafen, (*world).slowDown, (*world).isolate, (*world).cutLink, (*world).depose,
	(*world).damage, (*world).fillDisk, (*world).expire,
	(*world).move, (*world).elect, (*world).setDefaults, (*world).recreate,
	(*world).flipLeaders, (*world).blackOut, (*world).stallFsync,
}

// strike picks a partition, and most often its leader.
func (w *world) strike(f fault) {
	l := oneOf(w, slices.Collect(w.live)...)
	id := oneOf(w, l.state.Replicas...)
	if l.state.Leader != metadata.NoLeader && w.chance(0.4) {
		id = l.state.Leader
	}
	f(w, w.node(id), l)
}

func (w *world) awhile() time.Time { return w.now.Add(w.upTo(oneOf(w, 300*ms, 3*sessionTimeout))) }

func (w *world) kill(n *node, _ *ledger) {
	if n.up() {
		w.note("kill", n.id)
		n.crash(func(unsynced int64) int64 { return w.random.Int64N(unsynced + 1) })
		w.restartLater(n)
	}
}

func (w *world) stop(n *node, _ *ledger) {
	if n.epoch != 0 {
		w.note("stop", n.id)
		n.stopBy = w.now.Add(sessionTimeout)
	}
}

// canSpare reports whether every partition that a broker would lose has another sound copy.
func (w *world) canSpare(n *node, loses func(*ledger) bool) bool {
	for l := range w.live {
		if loses(l) && slices.Contains(l.state.Replicas, n.id) && !l.hasSoundCopyBeside(n.id) {
			return false
		}
	}
	return n.up()
}

func (w *world) wipe(n *node, l *ledger) {
	if w.canSpare(n, func(*ledger) bool { return true }) {
		w.kill(n, l)
		w.note("wipe", n.id)
		w.count(wipes)
		n.wipe()
	}
}

func (w *world) loseDisk(n *node, lost *ledger) {
	if w.canSpare(n, func(l *ledger) bool { return l == lost || l.disks[n.id] == nil }) {
		w.kill(n, lost)
		w.note("lose a disk", n.id, lost)
		w.count(disksLost)
		n.loseDisk(lost)
	}
}

func (w *world) pause(n *node, _ *ledger) {
	w.note("pause", n.id)
	n.pausedUntil = w.awhile()
}

func (w *world) deafen(n *node, _ *ledger) {
	w.note("hold back metadata", n.id)
	n.deafUntil = w.awhile()
}

// slowDown isolates a broker, and has its waiting produces look at their outcomes only much later.
func (w *world) slowDown(n *node, l *ledger) {
	w.isolate(n, l)
	w.note("hold back replies", n.id)
	n.slowUntil = w.now.Add(w.upTo(5 * sessionTimeout))
}

// isolate cuts a broker from the others, in one direction or both. Clients still reach it.
func (w *world) isolate(n *node, _ *ledger) {
	until, directions := w.awhile(), oneOf(w, "in", "out", "both")
	w.note("isolate", n.id, directions)
	for _, other := range w.nodes {
		if other != n && directions != "in" {
			w.cutUntil[n.id][other.id] = until
		}
		if other != n && directions != "out" {
			w.cutUntil[other.id][n.id] = until
		}
	}
}

func (w *world) cutLink(n *node, _ *ledger) {
	to := w.random.IntN(len(w.nodes) + 1)
	w.note("cut a link", n.id, to)
	w.cutUntil[n.id][to] = w.awhile()
}

func (w *world) depose(*node, *ledger) { w.changeController() }

func (w *world) damage(n *node, l *ledger) {
	if d := l.disks[n.id]; d != nil && d.below(d.synced) > 0 && l.hasSoundCopyBeside(n.id) {
		s := &d.slots[w.random.IntN(d.below(d.synced))]
		w.note("damage", n.id, l, s.entry)
		s.hole = true
	}
}

func (w *world) fillDisk(n *node, _ *ledger) {
	w.note("fill the disk", n.id)
	n.setUnwritable(true)
	w.after(w.awhile().Sub(w.now), step{what: "has room again", on: n, do: func() { n.setUnwritable(false) }})
}
