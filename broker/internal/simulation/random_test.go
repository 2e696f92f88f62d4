package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace/broker/internal/liveness"
)

const (
	seedVariable = "MILLRACE_SEED"
	faultyFor    = 8 * time.Second
	recoverIn    = 90 * time.Second // longer than a refusal is remembered
)

var (
	seeds       = flag.Uint64("seeds", 400, "the number of seeds to simulate")
	tracedSteps = flag.Int("steps", 60, "the number of steps that a failure shows")
)

func TestRandomFaultsBreakNoInvariantAndTheClusterRecovers(t *testing.T) {
	if text := os.Getenv(seedVariable); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", seedVariable, err)
		}
		simulate(t, seed)
		return
	}
	var total counts
	steps := 0
	for seed := range *seeds {
		w := simulate(t, seed+1)
		steps += w.steps
		for what, count := range w.counts {
			total[what] += count
		}
	}
	t.Logf("%9d steps", steps)
	for what, count := range total {
		if t.Logf("%9d %s", count, happeningNames[what]); count == 0 {
			t.Errorf("no seed had any %s", happeningNames[what])
		}
	}
}

func TestASeedAlwaysTakesTheSameCourse(t *testing.T) {
	for seed := range uint64(5) {
		if x, y := simulate(t, seed), simulate(t, seed); x.steps != y.steps || x.counts != y.counts || x.lastSteps() != y.lastSteps() {
			t.Errorf("seed %d took two courses", seed)
		}
	}
}

type violation string

func simulate(t *testing.T, seed uint64) *world {
	t.Helper()
	w := newWorld(seed)
	defer func() {
		if failure := recover(); failure != nil {
			if _, ok := failure.(violation); !ok {
				failure = fmt.Sprintf("panic: %v\n%s", failure, debug.Stack())
			}
			t.Fatalf("the last steps:\n%s\n%v\n%s=%d: %v", w.lastSteps(), w.cluster, seedVariable, seed, failure)
		}
	}()
	w.begin()
	w.runFor(faultyFor)
	w.healed = true
	w.awaitRecovery()
	return w
}

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), trace: make([]*step, max(1, *tracedSteps)), partedUntil: map[*ledger]time.Time{}}
	w.cluster = newCluster(oneOf(w, 3, 3, 4, maxBrokers), oneOf(w, 600*ms, 2*time.Second), func(format string, args ...any) {
		panic(violation(fmt.Sprintf(format, args...)))
	})
	w.climate, w.unclean = w.drawClimate(), w.chance(0.15)
	w.controller, w.monitor = w.nodes[0], liveness.New(sessionTimeout)
	return w
}

// begin sets everything going, with a random half of the kinds of fault.
func (w *world) begin() {
	w.commitAndSpread(w.someDefaults())
	w.create("lasting", oneOf(w, 1, 2))
	if w.chance(0.3) {
		w.create("passing", 1)
	}
	for _, n := range w.nodes {
		w.repeat(liveness.HeartbeatEvery, step{what: "ticks", on: n, do: func() { w.tick(n) }})
	}
	w.repeat(liveness.HeartbeatEvery, step{what: "the controller ticks", do: w.control})
	chosen := slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return w.chance(0.5) })
	w.repeat(oneOf(w, 150*ms, 300*ms, 600*ms), step{what: "a fault", do: func() {
		if !w.healed && len(chosen) > 0 {
			w.strike(oneOf(w, chosen...))
		}
	}})
}
