package simulation

import (
	"time"

	"github.com/millrace/millrace/broker/internal/liveness"
	"github.com/millrace/millrace/broker/internal/metadata"
)

const sessionTimeout = time.Second

// machine is what a world keeps of a broker.
type machine struct {
	pausedUntil time.Time
	deafUntil   time.Time // it applies no metadata
	slowUntil   time.Time // it answers no produce that waits
	stopBy      time.Time // zero unless it is stopping
}

// tick is all that a broker does by the clock.
func (w *world) tick(n *node) {
	if !n.up() {
		return
	}
	w.catchUp(n, w.index())
	if n.epoch == 0 {
		w.propose(n, n.registration())
		return
	}
	w.heartbeat(n)
	for r := range n.running {
		w.chores(r)
	}
	if !n.stopBy.IsZero() {
		w.goOnStopping(n)
	}
}

func (w *world) goOnStopping(n *node) {
	if session := n.session(); !n.view().Brokers[n.id].Stopping && w.now.Before(n.stopBy) {
		w.propose(n, metadata.Command{StopBroker: &session})
		return
	}
	w.count(controlledStops)
	n.crash(func(unsynced int64) int64 { return unsynced })
	w.restartLater(n)
}

func (w *world) restartLater(n *node) {
	n.machine = machine{}
	w.after(w.upTo(oneOf(w, 20*ms, 300*ms, 2*sessionTimeout)), step{what: "starts", on: n, do: func() {
		n.start()
		n.applied = max(0, n.applied-w.random.IntN(5)) // it replays Raft's log
		w.catchUp(n, w.index())
		w.propose(n, n.registration())
	}})
}

// catchUp applies the images up to index, or only the last, as from a snapshot.
func (w *world) catchUp(n *node, index int) {
	if !n.up() || n.applied >= index || !w.reaches(w.controller.id, n.id) || !w.healed && n.deafUntil.After(w.now) {
		return
	}
	if index > n.applied+1 && w.chance(0.3) {
		w.count(imagesSkipped)
		n.applied = index - 1
	}
	for n.applied < index {
		n.learn(n.applied + 1)
		w.check()
	}
	for r := range n.running {
		if !w.mishap(0.2) {
			r.open()
		}
		w.work(r)
	}
}

// propose sends a command to Raft. Its sender hears no answer, and only reads the images.
func (w *world) propose(from *node, c metadata.Command) {
	late := w.lateProposals
	if c.ChangeISRs == nil {
		late = w.lateMessages
	}
	w.send(from.id, late, step{what: "commits", detail: c, on: w.controller, do: func() {
		// The controller admits a directory only while the broker shows it.
		if admit := c.AdmitBroker; admit == nil || admit.DirectoryID == w.node(admit.ID).directory {
			w.commitAndSpread(c)
		}
	}})
}

func (w *world) commitAndSpread(c metadata.Command) {
	if err := w.commit(c); err != nil {
		w.note("refused", err)
	}
	index := w.index()
	for _, n := range w.nodes {
		w.after(w.delay(w.lateImages), step{what: "hears of index", detail: index, on: n, do: func() { w.catchUp(n, index) }})
	}
}

func (w *world) heartbeat(n *node) {
	session, index, monitor := n.session(), uint64(n.applied), w.monitor
	w.send(n.id, w.lateMessages, step{what: "takes a heartbeat", detail: n.id, on: w.controller, do: func() {
		monitor.Heard(session, index, w.image(), w.now)
	}})
}

func (w *world) changeController() {
	w.count(controllerChanges)
	w.controller, w.monitor = oneOf(w, w.nodes...), liveness.New(sessionTimeout)
}

// control is what the controller does by the clock.
func (w *world) control() {
	if !w.controller.up() || w.controller.pausedUntil.After(w.now) {
		w.changeController()
		return
	}
	commands, suspects := w.monitor.Due(w.image(), w.now)
	for _, c := range commands {
		if c.FenceBroker != nil {
			w.count(fencings)
		} else {
			w.count(unfencings)
		}
		w.propose(w.controller, c)
	}
	for _, s := range suspects {
		if !w.node(s.ID).up() && w.reaches(w.controller.id, s.ID) {
			w.monitor.SilentSince(s, time.Time{}, w.image(), w.now)
		}
	}
}
