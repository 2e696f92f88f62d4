package kafka_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/event"
)

func TestOrderAndSingleCopiesSurviveLostRepliesRefusalsAndLeaderChanges(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, threePartitions)
			random := rand.New(rand.NewPCG(seed, 0))
			c.setFault(func(*kmsg.ProduceRequest) fate {
				switch random.IntN(40) {
				case 0:
					return fate{loseReply: true}
				case 1:
					return fate{refuse: kerr.NotEnoughReplicas}
				case 2:
					c.leader = 1 - c.leader
				}
				return fate{}
			})
			s := start(c, "batch_size = 1024\n"+[]string{"", "key = event.body"}[seed%2])
			lines := numbered(2000, 100)
			s.put(lines...)
			s.expect(lines)
			if s.status.Counters()["retried_batches"] == 0 {
				t.Error("nothing was retried")
			}
		})
	}
}

// A broker takes any sequence from a producer that it does not know, and any order without one.
func TestRefusedFirstBatchIsNotOvertaken(t *testing.T) {
	for _, acks := range []string{"-1", "1"} {
		c := newCluster(t, nil)
		c.setFault(func(*kmsg.ProduceRequest) fate {
			if len(c.batches) == 1 {
				return fate{refuse: kerr.NotLeaderForPartition}
			}
			return fate{}
		})
		s := start(c, "batch_size = 1024\nacks = "+acks)
		lines := numbered(100, 100)
		s.put(lines...)
		s.expect(lines)
	}
}

func TestErrorsThatAnOperatorCanMendHoldTheDataAndShowWhy(t *testing.T) {
	for words, refusal := range map[string]fate{
		"not authorized":   {refuse: kerr.TopicAuthorizationFailed},
		"does not exist":   {refuse: kerr.UnknownTopicOrPartition},
		"the disk is full": {refuse: kerr.KafkaStorageError, reason: "the disk is full"},
		"without key":      {refuse: kerr.InvalidRecord, reason: "Compacted topic cannot accept message without key"},
		"sequence":         {refuse: kerr.OutOfOrderSequenceNumber},
	} {
		t.Run(words, func(t *testing.T) {
			c := newCluster(t, nil)
			c.setFault(func(*kmsg.ProduceRequest) fate { return refusal })
			s := start(c, "")
			lines := numbered(100, 100)
			s.put(lines...)
			agenttest.WaitFor(t, "three tries", func() bool { return len(c.sent()) >= 3 })
			s.awaitTrouble(words)
			c.setFault(nil)
			s.expect(lines)
			if troubles := s.status.Troubles(); len(troubles)+len(s.letters) > 0 {
				t.Errorf("troubles %v, and %d dead letters", troubles, len(s.letters))
			}
		})
	}
}

func TestMissingTopicOrPartitionIsWaitedFor(t *testing.T) {
	c := newCluster(t, map[string]string{"auto.create.topics.enable": "false"})
	s := start(c, "")
	lines := numbered(10, 10)
	s.put(lines...)
	s.awaitTrouble("does not exist")
	agenttest.CreateTopic(t, c.backendAddr(), topic, 2, 1, nil)
	s.expect(lines)
	start(c, "partition = 2").awaitTrouble("partitions are 0 to 1")
}

func TestOversizeRecordIsADeadLetterAndOversizeBatchesAreSplit(t *testing.T) {
	for _, acks := range []string{"-1", "1"} {
		s := start(newCluster(t, map[string]string{"message.max.bytes": "20000"}), "acks = "+acks)
		lines := numbered(1000, 300)
		giant := lines[50] + strings.Repeat("y", 2<<20)
		s.put(slices.Concat(lines[:50], []string{giant}, lines[51:])...)
		s.expect(slices.Delete(lines, 50, 51))
		if !slices.Equal(s.letters, []string{giant}) || !strings.Contains(s.reasons[0], "too large") {
			t.Errorf("%d dead letters: %q", len(s.letters), s.reasons)
		}
	}
}

func TestInvalidRecordIsFoundWithinItsBatch(t *testing.T) {
	c := newCluster(t, nil)
	c.setFault(func(r *kmsg.ProduceRequest) fate {
		if bytes.Contains(r.Topics[0].Partitions[0].Records, []byte("000042")) {
			return fate{refuse: kerr.InvalidRecord, reason: "fails the schema"}
		}
		return fate{}
	})
	s := start(c, "batch_size = 2048")
	lines := numbered(200, 50)
	bad := lines[42]
	s.put(lines...)
	s.expect(slices.Delete(lines, 42, 43))
	if !slices.Equal(s.letters, []string{bad}) || !strings.Contains(s.reasons[0], "fails the schema") {
		t.Errorf("dead letters %q: %q", s.letters, s.reasons)
	}
}

// The broker has stored the first record unheard, and refuses its resend. Were the next record
// given the same sequence number, it would be acknowledged as a duplicate and lost.
func TestSequenceOfADeadLetterIsNotUsedAgain(t *testing.T) {
	c := newCluster(t, nil)
	c.setFault(func(*kmsg.ProduceRequest) fate {
		return map[int]fate{1: {loseReply: true}, 2: {refuse: kerr.MessageTooLarge}}[len(c.batches)]
	})
	s := start(c, "batch_size = 1024")
	lines := numbered(3, 1000)
	s.put(lines...)
	s.expect(lines)
}

func TestNewClusterWithFewerPartitionsGetsEverything(t *testing.T) {
	c := newCluster(t, threePartitions)
	s := start(c, "key = event.body")
	s.put(numbered(100, 10)...)
	s.drain()
	c.replaceBroker(nil)
	// Another producer now has the id that the sink had.
	other := start(c, "")
	other.put("other")
	other.drain()
	lines := numbered(100, 20)
	s.put(lines...)
	if got := slices.Sorted(slices.Values(s.stored()[0].Values())); !slices.Equal(got, append(lines, "other")) {
		t.Errorf("the topic holds %d records", len(got))
	}
}

func TestStoppedSinkReturnsWhatIsUnacknowledged(t *testing.T) {
	c := newCluster(t, nil)
	never := make(chan struct{})
	defer close(never)
	c.setFault(func(*kmsg.ProduceRequest) fate { return fate{hold: never} })
	s := start(c, "")
	s.put("held")
	agenttest.WaitFor(t, "the batch", func() bool { return len(c.sent()) == 1 })
	s.stop()
	d, err := s.Take(componenttest.Context(t))
	if err != nil || string(d.Batch().Body(0)) != "held" {
		t.Errorf("the channel does not have it back: %v", err)
	}
}

func TestEventsWhoseTimeIsRefusedGoWithThePresentTime(t *testing.T) {
	s := start(newCluster(t, map[string]string{"log.message.timestamp.before.max.ms": "3600000"}), "")
	lines := numbered(3, 10)
	for i, off := range []time.Duration{8 * time.Hour, -48 * time.Hour, 0} {
		b := event.New("")
		b.Append([]byte(lines[i]), time.Now().Add(off), event.Range{})
		s.putBatch(b)
		s.drain()
	}
	s.expect(lines)
	if restamped := s.status.Counters()["restamped_events"]; restamped != 2 || len(s.letters) > 0 {
		t.Errorf("%d restamped, and %d dead letters", restamped, len(s.letters))
	}
}

func TestRecordThatNoRequestCanCarryIsADeadLetter(t *testing.T) {
	s := start(newCluster(t, nil), "")
	lines := numbered(2, 10)
	s.put(lines[0], strings.Repeat("x", 101<<20), lines[1])
	if s.expect(lines); len(s.letters) != 1 {
		t.Errorf("%d dead letters", len(s.letters))
	}
}

func TestAThrottleDoesNotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	const throttle = time.Minute
	c := newCluster(t, nil)
	c.setFault(func(*kmsg.ProduceRequest) fate { return fate{throttle: throttle} })
	s := start(c, "")
	s.put("sent")
	s.drain()
	s.put("held back")
	agenttest.WaitFor(t, "a request that is overdue", func() bool { return !s.status.FailingSince().IsZero() })
	began := time.Now()
	if s.stop(); time.Since(began) > throttle/2 {
		t.Errorf("the stop took %v", time.Since(began))
	}
}
