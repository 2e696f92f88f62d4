package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/testrig"
	"github.com/millrace/millrace/pipelines/event"
)

func windowedCluster(t *testing.T) *cluster {
	t.Parallel()
	c := newCluster(t, map[string]string{"log.message.timestamp.before.max.ms": "3600000"})
	c.create(topic)
	return c
}

// putTimed puts one batch, whose lines are so far from the present, and returns the time of each.
func (s *shipper) putTimed(lines []string, offset func(i int) time.Duration) map[string]time.Time {
	times, now, b := map[string]time.Time{}, time.Now().Truncate(time.Millisecond), event.New("")
	for i, line := range lines {
		times[line] = now.Add(offset(i))
		b.Append([]byte(line), times[line], event.Range{})
	}
	s.putBatch(b)
	return times
}

func TestOnlyRefusedRecordsLoseTheirTimeAndInFewRequests(t *testing.T) {
	const count, good = 2000, -10 * time.Minute
	seconds := func(i int) time.Duration { return time.Duration(i) * time.Second }
	goodUnless := func(refused bool, offset time.Duration, i int) time.Duration {
		if refused {
			return offset
		}
		return good + time.Duration(i)*time.Millisecond
	}
	for name, offset := range map[string]func(int) time.Duration{
		"one line":            func(i int) time.Duration { return goodUnless(i == 700, 8*time.Hour, i) },
		"a clock ahead":       func(i int) time.Duration { return 8*time.Hour + seconds(i) },
		"ahead, newest first": func(i int) time.Duration { return 8*time.Hour - seconds(i) },
		"an old backlog":      func(i int) time.Duration { return goodUnless(i < 1500, -48*time.Hour+seconds(60*i), i) },
		"three hosts":         func(i int) time.Duration { return goodUnless(i%3 > 0, seconds((i%3*2-3)*30000+i), i) },
	} {
		for mode, settings := range map[string]string{"idempotent": "", "acks 1": "acks = 1\n", "exactly once": exactly} {
			t.Run(name+", "+mode, func(t *testing.T) {
				s := start(windowedCluster(t), settings+`key = "one partition"`)
				lines := numbered(count, 10)
				times := s.putTimed(lines, offset)
				if mode != "exactly once" {
					s.expect(lines)
				}
				s.expectIn(topic, lines)
				var refused, wronged int64
				must(t, testrig.ReadCommitted(componenttest.Context(t), s.backendAddr(), topic, func(r *kgo.Record) {
					if own := times[string(r.Value)]; time.Since(own).Abs() > time.Hour {
						refused++
					} else if !r.Timestamp.Equal(own) {
						wronged++
					}
				}))
				if restamped := s.status.Counters()["restamped_events"]; wronged > 0 || restamped != refused {
					t.Errorf("%d good records lost their time, and %d are counted for %d refused", wronged, restamped, refused)
				}
				if sent := len(s.sent()); sent > count/10 {
					t.Errorf("%d lines took %d requests", count, sent)
				}
			})
		}
	}
}

func TestRestampedRecordsCountOnceThoughTheTransactionIsDoneAgain(t *testing.T) {
	c := windowedCluster(t)
	c.first(kmsg.EndTxn, fate{divert: func([]byte) {}})
	s := start(c, exactly)
	lines := numbered(5, 10)
	s.putTimed(lines, func(int) time.Duration { return -48 * time.Hour })
	s.expectIn(topic, lines)
	if restamped := s.status.Counters()["restamped_events"]; restamped != int64(len(lines)) {
		t.Errorf("%d are counted for %d lines", restamped, len(lines))
	}
}

func TestABatchThatMayBeStoredIsNotHalvedForItsTimes(t *testing.T) {
	c := windowedCluster(t)
	tries := 0
	c.setFault(func(*kmsg.ProduceRequest) fate {
		tries++
		return map[int]fate{1: {loseReply: true}, 2: {refuse: kerr.InvalidTimestamp}}[tries]
	})
	s := start(c, `key = "one partition"`)
	lines := numbered(20, 10)
	s.putTimed(lines, func(int) time.Duration { return -time.Minute })
	s.expect(lines)
}

func TestATimeThatPassesBeforeItsRefusalArrivesIsNotTakenForTooOld(t *testing.T) {
	t.Parallel()
	const ahead = time.Second
	c := newCluster(t, map[string]string{"log.message.timestamp.after.max.ms": "0"})
	c.create(topic)
	passed, tries := make(chan struct{}), 0
	c.setFault(func(*kmsg.ProduceRequest) fate {
		if tries++; tries == 2 { // the first record, alone
			time.AfterFunc(ahead, func() { close(passed) })
			return fate{hold: passed}
		}
		return fate{}
	})
	s := start(c, `key = "one partition"`)
	lines := numbered(2, 10)
	times := s.putTimed(lines, func(i int) time.Duration { return []time.Duration{ahead, -time.Minute}[i] })
	s.expect(lines)
	must(t, testrig.ReadCommitted(componenttest.Context(t), s.backendAddr(), topic, func(r *kgo.Record) {
		if own := times[lines[1]]; string(r.Value) == lines[1] && !r.Timestamp.Equal(own) {
			t.Errorf("a good record of %v is stored as of %v", own, r.Timestamp)
		}
	}))
}
