//go:build linux

package once

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// killsPerRound is how many kills may pass before the test waits for lines to flow again.
const killsPerRound = 8

func kills(t *testing.T) int {
	text := os.Getenv("MILLRACE_FAULTS")
	if text == "" {
		return defaultKills
	}
	count, err := strconv.Atoi(text)
	must(t, err)
	return count
}

func bundled(t *testing.T) brokers {
	cluster := agenttest.StartCluster(t, brokerCount, map[string]string{
		"broker.session.timeout.ms": "2000", "replica.lag.time.max.ms": "2000", "group.min.session.timeout.ms": "2000",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
	})
	cluster.AwaitInSync()
	return brokers{addrs: cluster.Addrs(), oneIn: 4, crash: func(index int) {
		broker := cluster.Brokers[index]
		if broker.Exited() {
			t.Fatalf("%v exited by itself, with status %d", broker, broker.Wait())
		}
		broker.Kill()
		broker.Start()
	}}
}

func TestEachLineArrivesOnceWhateverIsKilled(t *testing.T) { expectExactlyOnce(t, bundled(t)) }

func TestTheSameCheckFindsRepeatsWithAtLeastOnce(t *testing.T) { expectRepeats(t, bundled(t)) }

func expectExactlyOnce(t *testing.T, cluster brokers) {
	b := startTestbed(t, cluster, "exactly_once")
	b.kill(kills(t))
	if v := b.finish(); len(v.lost)+len(v.repeated) > 0 {
		t.Error(v)
	}
}

// expectRepeats goes on until a kill has fallen between a delivery and the save of its cursor, as most do.
func expectRepeats(t *testing.T, cluster brokers) {
	const mostRounds = 20
	b := startTestbed(t, cluster, "at_least_once")
	b.kill(min(kills(t)/10, killsPerRound))
	for round := 0; round < mostRounds && !b.hasRepeats(); round++ {
		b.kill(1)
	}
	if v := b.finish(); len(v.lost) > 0 || len(v.repeated) == 0 {
		t.Errorf("want repeats and no loss, got %v", v)
	}
}

func (b *testbed) hasRepeats() bool {
	b.awaitFlow()
	all, _ := b.read() // nothing, while a broker is away
	for _, count := range all["all"] {
		if count > 1 {
			return true
		}
	}
	return false
}

// kill begins each round by killing both agents while lines flow. The other kills come at random, also during a start.
func (b *testbed) kill(count int) {
	broker := func() { b.brokers.crash(b.random.IntN(len(b.brokers.addrs))) }
	for n := range count {
		if n%killsPerRound == 0 {
			b.awaitFlow()
		}
		faultrig.Dawdle(b.random, time.Second)
		switch chance := b.random.IntN(4); {
		case n%killsPerRound == 0:
			b.files.crash(b.random)
		case n%killsPerRound == 1:
			b.relay.crash(b.random)
		case n == 2 || b.random.IntN(b.brokers.oneIn) == 0:
			broker()
		case chance == 0:
			b.relay.crash(b.random)
		default:
			b.files.crash(b.random)
		}
	}
}

// awaitFlow waits until every topic has grown.
func (b *testbed) awaitFlow() {
	before := map[string]int{}
	for _, topic := range topics {
		before[topic] = -1
	}
	agenttest.WaitFor(b.t, "every topic to grow", func() bool {
		b.files.expectRunning()
		b.relay.expectRunning()
		for topic, was := range before {
			// A count of 0 is also what a missing leader gives. A transaction's markers alone make up to three.
			switch now := agenttest.CountRecords(b.t, b.brokers.addrs[0], topic); {
			case now == 0:
			case was < 0:
				before[topic] = now
			case now > was+3:
				delete(before, topic)
			}
		}
		return len(before) == 0
	})
}

// finish lets the agents ship all that was written, and then whatever they would send yet.
func (b *testbed) finish() verdict {
	written := b.stopWriters()
	for fewest, progressAt := -1, time.Now(); fewest != 0; time.Sleep(200 * time.Millisecond) {
		if time.Since(progressAt) > agenttest.Patience {
			b.t.Errorf("%d words did not arrive while the agents ran", fewest)
			break
		}
		b.files.expectRunning()
		b.relay.expectRunning()
		if all, err := b.read(); err == nil {
			if lost := len(all.judge(written).lost); fewest < 0 || lost < fewest {
				fewest, progressAt = lost, time.Now()
			}
		}
	}
	for _, s := range []*shipper{b.files, b.relay} {
		s.Stop()
		agenttest.Output(b.t, "", "run", "--once", "-f", s.pipeline)
	}
	var all tally
	agenttest.WaitUntilNil(b.t, "the topics", func() (err error) {
		all, err = b.read()
		return err
	})
	v := all.judge(written)
	b.t.Logf("words written: %v; %v", written, v)
	return v
}
