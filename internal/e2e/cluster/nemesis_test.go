//go:build linux

package cluster

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	faultsVariable = "MILLRACE_FAULTS"
	// faultsPerCluster bounds the logs, which each power cut rewrites, and how far back a finding lies.
	faultsPerCluster = 40
)

func TestClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	if refusal := faultrig.InNamespace(t, func() { runFaults(t, true) }); refusal != nil {
		t.Run("full disk", func(t *testing.T) { t.Skip(refusal) })
		runFaults(t, false)
	}
}

func runFaults(t *testing.T, smallDisks bool) {
	random := faultrig.Seeded(t)
	kinds := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.needsSmallDisk && !smallDisks })
	plan := deal(random, kinds, faultCount(t, len(kinds)))
	for faults := range slices.Chunk(plan, faultsPerCluster) {
		name := fmt.Sprintf("faults %d to %d", faults[0].number, faults[len(faults)-1].number)
		if !t.Run(name, func(t *testing.T) { endure(startTestbed(t, smallDisks), faults) }) {
			return
		}
	}
	t.Logf("%d faults of %d kinds broke no promise", len(plan), min(len(plan), len(kinds)))
}

func faultCount(t *testing.T, kinds int) int {
	text := os.Getenv(faultsVariable)
	if text == "" {
		return max(kinds, leastFaults)
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		t.Fatalf("%s is %q; want a number above 0", faultsVariable, text)
	}
	return count
}

// deal goes through all kinds in a random order, again and again. Each fault has its own source of
// chance, so that what one meets can't change the next.
func deal(random *rand.Rand, kinds []kind, count int) (plan []*fault) {
	for len(plan) < count {
		for _, i := range random.Perm(len(kinds)) {
			plan = append(plan, &fault{kind: kinds[i], number: len(plan) + 1, random: rand.New(rand.NewPCG(random.Uint64(), 0))})
		}
	}
	return plan[:count]
}

func endure(b *testbed, faults []*fault) {
	b.awaitClients("the clients to begin", b.progress(producers, consumers))
	b.awaitClients("the groups to begin", b.groupsBeyond())
	for _, f := range faults {
		f.testbed = b
		if f.run(); b.complaint() != nil {
			break
		}
	}
	b.awaitClients("transactions after the last fault", b.ledger.progress())
	b.audit()
}

// kind is a sort of fault. Its function returns once the cause is gone.
type kind struct {
	name  string
	apply func(*fault)
	// A destructive fault costs a broker fsynced data, which the cluster survives only if it is whole.
	destructive    bool
	needsSmallDisk bool
}

// fault is one use of a kind.
type fault struct {
	*testbed
	kind
	number int
	random *rand.Rand
	notes  []string

	victim *member
	target partition // which the victim leads or follows
}

func (f *fault) run() {
	began := time.Now()
	defer func() {
		f.t.Logf("fault %d, at %s for %.1fs: %s: %s", f.number, began.Format("15:04:05.000"), time.Since(began).Seconds(), f.name, strings.Join(f.notes, "; "))
	}()
	f.beginFault(f.number)
	if f.destructive {
		f.await("the cluster to heal before the fault", f.cluster.OutOfSync)
	}
	f.aim()
	f.apply(f)
	f.awaitClients("progress after the fault", all([]func() error{f.progress(producers, consumers), f.groupsBeyond()}))
	if awaitMovers {
		f.awaitClients("transactions after the fault", f.ledger.progress())
	}
}

func (f *fault) aim() {
	f.target = faultrig.Pick(f.random, f.partitions...)
	leader := f.members[f.cluster.Leader(f.target.topic, f.target.index).ID-1]
	controller := f.members[f.cluster.Controller().ID-1]
	f.victim = faultrig.Pick(f.random, leader, faultrig.Pick(f.random, f.others(leader)...), controller)
	f.note("%v (%v is led by %d, the controller is %d)", f.victim, f.target, leader.ID, controller.ID)
}

// aimAtLeader is for faults that mean nothing to a broker that leads no partition.
func (f *fault) aimAtLeader() {
	f.victim = f.members[f.cluster.Leader(f.target.topic, f.target.index).ID-1]
	f.note("turned to %v", f.victim)
}

func (f *fault) note(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// last lets the fault last for a time between two bounds.
func (f *fault) last(least, most time.Duration) {
	d := least + time.Duration(f.random.Int64N(int64(most-least)))
	f.note("for %s", d.Round(time.Millisecond))
	time.Sleep(d)
}

// awaitFailover demands that the other two brokers carry on alone. The libraries' clients may keep
// asking a broker that is cut off, so it goes by the producer that asks all.
func (f *fault) awaitFailover() {
	f.note("until the others carry on")
	f.awaitClients("progress during the fault", f.progress([]string{pipelinedProducer}, nil))
}

// lastOrAwaitFailover ends a fault either before the cluster has dealt with it, or after.
func (f *fault) lastOrAwaitFailover() {
	if f.chance() {
		f.last(0, sessionTimeout/4)
	} else {
		f.awaitFailover()
	}
}

func (f *fault) chance() bool { return f.random.IntN(2) == 0 }

// fork returns a source of chance for work whose number of draws depends on what it finds.
func (f *fault) fork() *rand.Rand { return rand.New(rand.NewPCG(f.random.Uint64(), 0)) }
