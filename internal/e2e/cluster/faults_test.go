//go:build linux

package cluster

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

var kinds = []kind{
	{name: "kill -9", apply: alone((*fault).kill9)},
	{name: "SIGTERM", apply: alone((*fault).terminate)},
	{name: "short pause", apply: (*fault).pauseBriefly},
	{name: "long pause", apply: (*fault).pauseLong},
	{name: "power cut", apply: alone((*fault).cutPower)},
	{name: "power cut of all", apply: (*fault).cutAllPower},
	{name: "cut tail", apply: (*fault).cutTail, destructive: true},
	{name: "flipped byte", apply: (*fault).flipByte, destructive: true},
	{name: "wiped disk", apply: (*fault).wipe, destructive: true},
	{name: "full disk", apply: (*fault).fillDisk, needsSmallDisk: true},
	{name: "isolation", apply: (*fault).isolateLong},
	{name: "split pair", apply: lasting((*fault).split)},
	{name: "one-way partition", apply: lasting((*fault).blockOneWay)},
	{name: "slow network", apply: lasting((*fault).slowDown)},
	{name: "two down", apply: overlap((*fault).kill9, (*fault).terminate, (*fault).cutPower)},
	{name: "two at once", apply: overlap((*fault).kill9, (*fault).cutPower, (*fault).pause, (*fault).isolate, (*fault).blockOneWay, (*fault).slowDown)},
	{name: "kill during catch-up", apply: (*fault).killDuringCatchUp},
	{name: "kill with stalled followers", apply: (*fault).killWithStalledFollowers},
	{name: "kill with split followers", apply: (*fault).killWithSplitFollowers},
}

// harm begins to trouble one broker, and returns what ends that.
type harm func(*fault, *member) (mend func())

func alone(h harm) func(*fault) {
	return func(f *fault) {
		mend := h(f, f.victim)
		f.lastOrAwaitFailover()
		mend()
	}
}

func lasting(h harm) func(*fault) {
	return func(f *fault) {
		mend := h(f, f.victim)
		f.last(sessionTimeout/4, 3*sessionTimeout/2)
		mend()
	}
}

// overlap troubles a second broker while the first still suffers, and relieves them in either order.
func overlap(harms ...harm) func(*fault) {
	return func(f *fault) {
		first := faultrig.Pick(f.random, harms...)(f, f.victim)
		f.last(0, sessionTimeout/2)
		second := faultrig.Pick(f.random, harms...)(f, faultrig.Pick(f.random, f.others(f.victim)...))
		f.last(0, sessionTimeout/2)
		if f.chance() {
			first, second = second, first
		}
		first()
		f.last(0, sessionTimeout/2)
		second()
	}
}

func (f *fault) restarter(m *member) func() {
	return func() {
		f.note("start %d", m.ID)
		f.start(m)
	}
}

func (f *fault) kill9(m *member) func() {
	f.note("kill %d", m.ID)
	f.kill(m)
	return f.restarter(m)
}

func (f *fault) terminate(m *member) func() {
	f.note("stop %d", m.ID)
	f.end(m, m.Stop)
	return f.restarter(m)
}

func (f *fault) pause(m *member) func() {
	f.note("pause %d", m.ID)
	m.Pause()
	return m.Resume
}

func (f *fault) pauseBriefly() {
	defer f.pause(f.victim)()
	f.last(sessionTimeout/20, sessionTimeout/2)
}

func (f *fault) pauseLong() {
	defer f.pause(f.victim)()
	time.Sleep(sessionTimeout + pace)
	f.awaitFailover()
}

// stallDisks leaves the brokers with writes that are not durable, and time to promise them wrongly.
func (f *fault) stallDisks(members ...*member) {
	for _, m := range members {
		m.power.StallAfter(f.random.IntN(5))
	}
	time.Sleep(3 * pace)
	faultrig.Dawdle(f.random, 3*pace)
}

func (f *fault) dropPower(m *member) {
	if f.chance() {
		f.note("cut the power of %d", m.ID)
		m.power.Cut(m)
	} else {
		f.note("cut the power of %d, tearing writes", m.ID)
		m.power.CutLeniently(m, f.fork())
	}
}

func (f *fault) cutPower(m *member) func() {
	f.stallDisks(m)
	f.end(m, func() { f.dropPower(m) })
	return f.restarter(m)
}

// cutAllPower brings two brokers back first, so that the third may not be the one to save the day.
func (f *fault) cutAllPower() {
	f.stallDisks(faultrig.Pick(f.random, f.members, f.others(f.victim))...)
	for _, m := range f.members {
		m.Signal(syscall.SIGSTOP)
	}
	for _, m := range f.members {
		f.end(m, func() { f.dropPower(m) })
	}
	f.start(f.others(f.victim)...)
	f.lastOrAwaitFailover()
	f.start(f.victim)
}

// barrier picks a way to keep traffic from passing.
func (f *fault) barrier() weather {
	name := faultrig.Pick(f.random, slices.Sorted(maps.Keys(barriers))...)
	f.note("by %s", name)
	return barriers[name]
}

func (f *fault) isolate(m *member) func() {
	f.note("isolate %d", m.ID)
	return f.network.set(between(f.barrier(), m, f.others(m)...))
}

// isolateLong goes on after the failover, so that clients meet both the old leaders and the new.
func (f *fault) isolateLong() {
	f.aimAtLeader()
	defer f.isolate(f.victim)()
	f.awaitFailover()
	f.last(2*stay, 3*stay)
}

func (f *fault) split(m *member) func() {
	other := faultrig.Pick(f.random, f.others(m)...)
	f.note("split %d from %d", m.ID, other.ID)
	return f.network.set(between(f.barrier(), m, other))
}

// blockOneWay either loses the packets of one direction, or the connections that one side makes.
func (f *fault) blockOneWay(m *member) func() {
	outbound, packets := f.chance(), f.chance()
	changes := map[route]weather{}
	for _, other := range faultrig.Pick(f.random, f.others(m), f.others(m)[:1], f.others(m)[1:]) {
		r := route{other.ID, m.ID}
		if outbound {
			r = route{m.ID, other.ID}
		}
		if packets {
			f.note("nothing from %d reaches %d", r.from, r.to)
			maps.Copy(changes, map[route]weather{r: {holdRequests: true}, {r.to, r.from}: {holdReplies: true}})
		} else {
			f.note("%d can't dial %d", r.from, r.to)
			changes[r] = f.barrier()
		}
	}
	return f.network.set(changes)
}

func (f *fault) slowDown(m *member) func() {
	delay := faultrig.Pick(f.random, pace, 3*pace, 10*pace)
	f.note("delay all to and from %d by %s", m.ID, delay)
	return f.network.set(between(weather{delay: delay}, m, f.others(m)...))
}

// killDuringCatchUp kills any broker while one that was away fetches what it missed.
func (f *fault) killDuringCatchUp() {
	restart := f.kill9(f.victim)
	f.awaitFailover()
	mend := f.network.set(between(weather{delay: pace / 2}, f.victim, f.others(f.victim)...))
	restart()
	f.victim.AwaitServing()
	faultrig.Dawdle(f.random, 5*pace)
	restart = f.kill9(faultrig.Pick(f.random, f.members...))
	mend()
	f.lastOrAwaitFailover()
	restart()
}

// killWithStalledFollowers leaves records with the leader alone, which must have promised none of them.
func (f *fault) killWithStalledFollowers() {
	f.aimAtLeader()
	followers := f.others(f.victim)
	first, second := f.pause(followers[0]), f.pause(followers[1])
	f.last(5*pace, sessionTimeout/3)
	restart := f.kill9(f.victim)
	first()
	second()
	f.awaitFailover()
	restart()
}

// killWithSplitFollowers makes two elections in a row, with no fetch between them. The delay leaves the
// followers with records that are acknowledged, though they have not heard so.
func (f *fault) killWithSplitFollowers() {
	f.await("the cluster to heal before the fault", f.cluster.OutOfSync)
	controller := f.members[f.cluster.Controller().ID-1]
	f.victim = faultrig.Pick(f.random, f.others(controller)...)
	followers := f.others(f.victim)
	mendDelay := f.network.set(between(weather{delay: pace}, f.victim, followers...))
	f.last(5*pace, 10*pace)
	f.note("split %d from %d", followers[0].ID, followers[1].ID)
	mendSplit := f.network.set(between(blackHole, followers[0], followers[1]))
	restart := f.kill9(f.victim)
	mendDelay()
	restart()
	f.last(sessionTimeout, 3*sessionTimeout/2)
	mendSplit()
}
