//go:build linux

package e2e

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	killRounds = 15
	// startup is about how long an agent takes to start, so that a fault within it meets recovery.
	startup = 40 * time.Millisecond
)

func TestKillsAndABrokerOutageLoseNoLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ channel, whenDone string }{
		{"wal", "delete"}, {"wal", "keep"}, {"memory", "delete"}, {"memory", "rename"},
	} {
		t.Run(c.channel+" "+c.whenDone, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, random *rand.Rand) {
				b := newBroker(t)
				s := newShipper(t, b.addr)
				s.channel, s.maxSize, s.whenDone = c.channel, "2MiB", c.whenDone
				s.throttle()
				k := &killer{shipper: s, random: random, topic: s.follow()}
				k.killThroughAnOutage(b)
				k.expectMostlyMidFlight()
				s.finish().expectAll(t)
			})
		})
	}
}

// The pipeline is the README's, on a free port and with a rate limit.
func TestKillsOfTheAllInOneAgentLoseNoGBKLine(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := newShipper(t, agenttest.FreeAddr(t))
		s.bundled, s.gbk = true, true
		s.order, s.whenDone, s.settle = "", "", ""
		s.throttle()
		k := &killer{shipper: s, random: random, topic: s.follow()}
		k.killOften(killRounds)
		k.expectMostlyMidFlight()
		s.finish().expectAll(t)
	})
}

// A frozen broker takes requests into its sockets, and they die with it.
func TestLinesSentToASilentBrokerDoNotCountAsDelivered(t *testing.T) {
	t.Parallel()
	for _, channel := range []string{"wal", "memory"} {
		t.Run(channel, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			server, s := b.start(), newShipper(t, b.addr)
			s.channel = channel
			agent, topic := s.start(), s.follow()
			s.drop(10)
			await(t, agent, "the first lines", func() bool { return topic.highest() == s.written })
			server.Signal(syscall.SIGSTOP)
			s.trickle(faultrig.Seeded(t), 20)
			time.Sleep(silence)
			expectRunning(t, agent)
			agent.Kill()
			server.Kill()
			agent = s.start()
			awaitLog(t, agent, "failing, will retry")
			b.start()
			s.finishWith(agent).expectAll(t)
		})
	}
}

// killer starts a shipper and kills it, again and again.
type killer struct {
	*shipper
	random *rand.Rand
	topic  *follower

	kills     int
	aimed     int // kills of a run that had delivered new lines
	midFlight int // those of them that left lines undelivered
}

func (k *killer) killThroughAnOutage(b *broker) {
	server := b.start()
	k.killOften(killRounds / 3)

	agent := k.startDelivering()
	k.trickle(k.random, 1+k.random.IntN(20))
	server.Kill()
	for range killRounds / 3 {
		awaitLog(k.t, agent, "running")
		k.trickle(k.random, 1+k.random.IntN(20))
		k.kill(agent)
		agent = k.start()
	}
	b.start()
	k.awaitDelivery(agent)
	k.kill(agent)

	k.killOften(killRounds / 3)
}

func (k *killer) killOften(rounds int) {
	for round := range rounds {
		if round%4 == 3 {
			agent := k.start()
			faultrig.Dawdle(k.random, startup)
			k.kill(agent)
			continue
		}
		agent := k.startDelivering()
		if round%4 == 1 { // a run long enough for the source to save its cursor
			k.trickle(k.random, 120)
		}
		k.trickle(k.random, 10+k.random.IntN(30))
		faultrig.Dawdle(k.random, arrivalGap)
		k.kill(agent)
		if k.aimed++; k.undelivered() > 0 {
			k.midFlight++
		}
	}
}

func (k *killer) startDelivering() *agenttest.Agent {
	agent := k.start()
	k.awaitDelivery(agent)
	return agent
}

func (k *killer) awaitDelivery(agent *agenttest.Agent) {
	before := k.topic.highest()
	k.drop(10)
	await(k.t, agent, "a new line to arrive", func() bool { return k.topic.highest() > before })
}

func (k *killer) kill(agent *agenttest.Agent) {
	expectRunning(k.t, agent)
	agent.Kill()
	k.kills++
}

// undelivered asks the broker or, if that has died too, the WAL.
func (k *killer) undelivered() int {
	if k.bundled {
		return k.verifyWAL()
	}
	return k.written - k.topic.highest()
}

func (k *killer) expectMostlyMidFlight() {
	k.t.Logf("%d kills; %d of %d aimed at a delivering agent cut it short", k.kills, k.midFlight, k.aimed)
	if 2*k.midFlight < k.aimed {
		k.t.Error("most kills met an idle agent, and so prove nothing")
	}
}
