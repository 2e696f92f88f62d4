package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
)

func transactionalCluster(t *testing.T) *cluster {
	t.Parallel()
	c := newCluster(t, noAutoCreation)
	c.create(topic)
	return c
}

// first gives the next request with this key a fate, and returns a wait for that to happen.
func (c *cluster) first(key kmsg.Key, f fate) (await func()) {
	met := false
	c.change(func() {
		c.meddle = func(k kmsg.Key) fate {
			if k != key || met {
				return fate{}
			}
			met = true
			return f
		}
	})
	return func() {
		agenttest.WaitFor(c.t, "a request "+key.Name(), func() (done bool) {
			c.change(func() { done = met })
			return done
		})
	}
}

// gate holds replies back until it is opened, or the test ends.
func gate(t *testing.T) (hold <-chan struct{}, open func()) {
	closed := make(chan struct{})
	open = sync.OnceFunc(func() { close(closed) })
	t.Cleanup(open)
	return closed, open
}

func (s *shipper) expectFenced() {
	s.t.Helper()
	select {
	case err := <-s.ended:
		if text := fmt.Sprint(err); !strings.Contains(text, "fenced: another copy of this data directory") || !strings.Contains(text, "owner.json") {
			s.t.Errorf("it ended with: %v", err)
		}
	case <-componenttest.Context(s.t).Done():
		s.t.Fatalf("it goes on; troubles: %v", s.status.Troubles())
	}
}

func TestEachLineIsCommittedOnceWhateverRequestOrReplyIsLost(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := transactionalCluster(t)
			random := rand.New(rand.NewPCG(seed, 1))
			lose := func(oneIn int) fate {
				return map[int]fate{0: {loseReply: true}, 1: {divert: func([]byte) {}}}[random.IntN(2*oneIn)]
			}
			s := start(c, exactly+"batch_size = 2048\nkey = event.body")
			c.setFault(func(*kmsg.ProduceRequest) fate {
				if random.IntN(60) == 0 {
					return fate{refuse: kerr.InvalidProducerEpoch}
				}
				return lose(30)
			})
			c.change(func() { c.meddle = func(kmsg.Key) fate { return lose(40) } })
			lines := numbered(800, 100)
			for some := range slices.Chunk(lines, 100) {
				s.put(some...)
				s.drain()
			}
			s.expectIn(topic, lines)
		})
	}
}

func TestCrashAtEachStepOfACommitRepeatsNothing(t *testing.T) {
	for _, step := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(step.Name(), func(t *testing.T) {
			c := transactionalCluster(t)
			s := start(c, exactly)
			lines := numbered(60, 100)
			s.put(lines[:20]...)
			s.drain()
			hold, _ := gate(t)
			reached := c.first(step, fate{hold: hold})
			s.put(lines[20:40]...)
			reached()
			s.abandoned = true
			s = s.copy("")
			s.put(lines[40:]...)
			s.expectIn(topic, lines)
		})
	}
}

func TestACommitWithoutAnAnswerIsFoundAfterTheTopicsHaveChanged(t *testing.T) {
	c := transactionalCluster(t)
	c.create("next")
	hold, _ := gate(t)
	reached := c.first(kmsg.EndTxn, fate{hold: hold})
	s := start(c, exactly)
	lines := numbered(40, 100)
	s.put(lines[:20]...)
	reached()
	agenttest.WaitFor(t, "the commit", func() bool { return len(s.committed(topic)) == 20 })
	s.abandoned = true
	s = s.copy(exactly + `topic = "next"`)
	s.put(lines[20:]...)
	s.expectIn("next", lines[20:])
}

// What a transaction did to the files of a refused topic stands or falls with it.
func TestCrashAroundACommitRepeatsNoWaitingEvent(t *testing.T) {
	for _, step := range []kmsg.Key{kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(step.Name(), func(t *testing.T) {
			c := transactionalCluster(t)
			c.create("a", "b")
			hold, _ := gate(t)
			reached := c.first(step, fate{hold: hold})
			s := start(c, exactly+byApp+`position_topic = "a"`)
			lines := apps(30, 100)
			s.put(lines...)
			reached()
			crashed := s.snapshot()
			s.stop()
			s = startIn(c, crashed, s.settings)
			s.expectIn("a", of("a", lines))

			s.stop()
			c.create("c")
			reached = c.first(step, fate{hold: hold})
			s.run()
			reached()
			crashed = s.snapshot()
			s.stop()
			s = startIn(c, crashed, s.settings)
			s.awaitBacklog()
			s.expectIn("c", of("c", lines))
		})
	}
}

// Once the channel has moved on, the files are the only copy, whatever Kafka remembers of their transaction.
func TestWaitingEventsOutlastThePositionThatCommittedThem(t *testing.T) {
	c := transactionalCluster(t)
	c.create("a", "b")
	hold, _ := gate(t)
	reached := c.first(kmsg.EndTxn, fate{hold: hold})
	s := start(c, exactly+byApp+`position_topic = "a"`)
	lines := apps(30, 100)
	s.put(lines...)
	reached()
	crashed := s.snapshot()
	s.stop()
	s.committed("a") // waits until the commit is complete

	reached = c.first(kmsg.InitProducerID, fate{hold: hold})
	s = startIn(c, crashed, s.settings)
	reached()
	s.drain()
	s.stop()
	c.replaceBroker(noAutoCreation)
	c.create("a", "c")
	s.run()
	s.awaitBacklog()
	s.expectIn("c", of("c", lines))
}

// Under the same epoch, the broker would take the late request for the end of the transaction that is then open.
func TestLateEndTxnCommitsNothing(t *testing.T) {
	c := transactionalCluster(t)
	late := make(chan []byte, 1)
	hold, open := gate(t)
	var reached func()
	c.first(kmsg.EndTxn, fate{divert: func(frame []byte) {
		reached = c.first(kmsg.AddOffsetsToTxn, fate{hold: hold, loseReply: true})
		late <- frame
	}})
	s := start(c, exactly)
	lines := numbered(30, 100)
	s.put(lines...)
	frame := <-late
	reached()
	conn, err := net.Dial("tcp", c.backendAddr())
	must(t, err)
	defer conn.Close()
	_, err = exchange(conn, frame)
	must(t, err)
	open()
	s.expectIn(topic, lines)
}

func TestTransactionThatTimesOutIsDoneAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, map[string]string{"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100"})
	hold, open := gate(t)
	reached := c.first(kmsg.TxnOffsetCommit, fate{hold: hold})
	s := start(c, exactly+`transaction_timeout = "2s"`)
	lines := numbered(30, 100)
	s.put(lines...)
	reached()
	if got := s.committed(topic); len(got) > 0 { // waits for the abort
		t.Errorf("%d records are committed", len(got))
	}
	open()
	s.expectIn(topic, lines)
}

func TestRefusedRecordsBecomeDeadLettersOnceThoughTheTransactionIsDoneAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, map[string]string{"message.max.bytes": "20000"})
	c.first(kmsg.EndTxn, fate{divert: func([]byte) {}})
	s := start(c, exactly)
	lines := numbered(200, 300)
	giants := []string{lines[0] + strings.Repeat("y", 30000), lines[50] + strings.Repeat("y", 30000)}
	s.put(slices.Concat(giants[:1], lines[1:50], giants[1:], lines[51:])...)
	s.expectIn(topic, slices.Concat(lines[1:50], lines[51:]))
	if !slices.Equal(s.letters, giants) {
		t.Errorf("%d dead letters: %q", len(s.letters), s.reasons)
	}
}

func TestFencedCopyStopsAndStaysStopped(t *testing.T) {
	c := transactionalCluster(t)
	lines := numbered(40, 10)
	first := start(c, exactly)
	first.put(lines[:10]...)
	first.drain()
	unaware := first.snapshot()
	second := first.copy("")
	second.put(lines[10:20]...)
	second.drain()

	first.put("from the fenced copy")
	first.expectFenced()
	first.copy("").expectFenced()
	startIn(c, unaware, exactly).expectFenced()
	second.put(lines[20:30]...)
	second.expectIn(topic, lines[:30])
	if n := second.status.Counters()["interrupted_transactions"]; n > 0 {
		t.Errorf("the id was taken back %d times", n)
	}

	// The way out that the message names.
	must(t, os.Remove(filepath.Join(first.dir, "sink", "owner.json")))
	second.put(lines[30:]...)
	second.drain()
	first.copy("").expectIn(topic, append(lines, "from the fenced copy"))
}

func TestCopyThatIsBehindStopsWithoutFencingTheOther(t *testing.T) {
	c := transactionalCluster(t)
	lines := numbered(30, 10)
	s := start(c, exactly)
	s.put(lines[:10]...)
	s.drain()
	behind := s.snapshot()
	s.put(lines[10:20]...)
	s.drain()
	startIn(c, behind, exactly).expectFenced()
	s.put(lines[20:]...)
	s.expectIn(topic, lines)
}

func TestPositionOfAnotherChannelIsIgnored(t *testing.T) {
	c := transactionalCluster(t)
	lines := numbered(100, 10)
	s := start(c, exactly)
	s.put(lines[:90]...)
	s.drain()
	s.stop()
	dir := s.snapshot()
	must(t, os.RemoveAll(filepath.Join(dir, "channel")))
	s = startIn(c, dir, exactly)
	s.put(lines[90:]...)
	s.expectIn(topic, lines)
}

// A new cluster has neither the id, nor the claim, nor the position, as one in which they have expired.
func TestLocalPositionStandsWhereKafkaHasForgottenEverything(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	lines := numbered(100, 10)
	s := start(c, exactly)
	s.put(lines[:50]...)
	s.drain()
	c.replaceBroker(nil)
	s.put(lines[50:]...)
	s.expectIn(topic, lines[50:])
}

func TestStoppedSinkLeavesNoTransactionOpen(t *testing.T) {
	c := transactionalCluster(t)
	hold, _ := gate(t)
	reached := c.first(kmsg.AddOffsetsToTxn, fate{hold: hold})
	s := start(c, exactly+`transaction_timeout = "10m"`)
	s.put("held")
	reached()
	s.stop()
	if got := s.committed(topic); len(got) > 0 { // would wait for an open one
		t.Errorf("%q is committed", got)
	}
}
