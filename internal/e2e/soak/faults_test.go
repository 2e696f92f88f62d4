//go:build linux && soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// calm follows each recovery, so that enough samples see the processes at rest.
const calm = 4 * time.Second

// kinds are the sorts of fault. Each function fails the test unless the fault took effect, and returns once its cause is gone.
var kinds = []struct {
	name  string
	apply func(fault)
}{
	{"kill a broker", func(f fault) { f.takeDown(f.kill, f.mortalBroker()) }},
	{"stop a broker", func(f fault) { f.takeDown((*agenttest.Agent).Stop, f.mortalBroker()) }},
	{"kill two brokers", func(f fault) { f.takeDown(f.kill, f.cluster.Brokers[1:]...) }},
	{"pause a broker", func(f fault) { f.pause(f.mortalBroker().Agent) }},
	{"pause the surviving broker", func(f fault) { f.pause(f.cluster.Brokers[0].Agent) }},
	{"pause the surviving shipper", func(f fault) { f.pause(f.survivor.Agent) }},
	{"kill a shipper", func(f fault) { f.restartShipper(f.kill) }},
	{"stop a shipper", func(f fault) { f.restartShipper((*agenttest.Agent).Stop) }},
	{"reload the shippers", fault.reload},
	{"reload a broken pipeline", fault.reloadBroken},
}

// fault has its own source of chance, so that what one meets can't change the next.
type fault struct {
	*testbed
	random *rand.Rand
}

// endure goes through all kinds in a random order, again and again, and returns how often it made each. It ends with
// the watch's time, or at the first failure.
func (b *testbed) endure(w *watch) (made map[string]int) {
	made = map[string]int{}
	for {
		for _, i := range b.random.Perm(len(kinds)) {
			if w.over() {
				return made
			}
			b.t.Logf("%s, part %d: %s", time.Now().Format(time.TimeOnly), w.part()+1, kinds[i].name)
			w.disturbed.Store(true)
			kinds[i].apply(fault{b, rand.New(rand.NewPCG(b.random.Uint64(), 0))})
			made[kinds[i].name]++
			b.await("every replica to be in sync", b.cluster.OutOfSync)
			w.settle(b)
			b.awaitLines()
			time.Sleep(calm)
			if b.expectRunning(); b.t.Failed() {
				b.t.FailNow()
			}
		}
	}
}

func expectEveryKind(t *testing.T, made map[string]int) {
	t.Logf("faults: %v", made)
	for _, kind := range kinds {
		if made[kind.name] == 0 {
			t.Errorf("the run was too short to %s", kind.name)
		}
	}
}

func (f fault) mortalBroker() *agenttest.Broker {
	return faultrig.Pick(f.random, f.cluster.Brokers[1:]...)
}

// last ends a fault before the sessions time out or, more often, after.
func (f fault) last() { time.Sleep(between(f.random, sessionTimeout/2, 2*sessionTimeout)) }

func (f fault) kill(agent *agenttest.Agent) {
	agent.Kill()
	if status := agent.Wait(); status != -1 {
		f.t.Fatalf("the process had exited by itself, with status %d", status)
	}
}

func (f fault) takeDown(end func(*agenttest.Agent), brokers ...*agenttest.Broker) {
	for _, broker := range brokers {
		end(broker.Agent)
	}
	f.last()
	f.cluster.Start()
}

func (f fault) restartShipper(end func(*agenttest.Agent)) {
	end(f.mortal.Agent)
	f.last()
	f.mortal.start()
}

func (f fault) pause(agent *agenttest.Agent) {
	agent.Signal(syscall.SIGSTOP)
	defer agent.Signal(syscall.SIGCONT)
	f.await("the process to stand still", func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID()))
		if err == nil && !strings.Contains(string(status), "State:\tT") {
			return fmt.Errorf("its status is %s", status)
		}
		return err
	})
	f.last()
}

// reload does so several times, since a leak of one goroutine each must add up to more than the allowance.
func (f fault) reload() {
	for range 3 {
		for _, s := range f.shippers() {
			s.turn = 1 - s.turn
			s.reload("", "applied")
		}
		faultrig.Dawdle(f.random, time.Second)
	}
}

// reloadBroken names the surviving broker's port. That shows only when the block opens, so the shipper has work to undo.
func (f fault) reloadBroken() {
	f.survivor.reload(fmt.Sprintf("source \"syslog\" \"clash\" {\nlisten = %q\nchannels = [channel.plain]\n}\n", f.cluster.Brokers[0].Addr), "refused")
}
