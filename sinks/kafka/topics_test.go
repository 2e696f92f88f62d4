package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/kafka"
)

const (
	exactly = "delivery = \"exactly_once\"\n"
	// byApp sends what apps returns to the topics a, b and c.
	byApp = "topic = substr(event.body, 0, 1)\n"
)

var noAutoCreation = map[string]string{"auto.create.topics.enable": "false"}

// inBothDeliveries runs a test with settings for a topic that varies, on a cluster that has only the topics a and b.
func inBothDeliveries(t *testing.T, test func(t *testing.T, c *cluster, settings string)) {
	t.Parallel()
	for name, settings := range map[string]string{"at least once": "", "exactly once": exactly + "position_topic = \"a\"\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, noAutoCreation)
			c.create("a", "b")
			test(t, c, settings)
		})
	}
}

func (c *cluster) create(names ...string) {
	for _, name := range names {
		agenttest.CreateTopic(c.t, c.backendAddr(), name, 2, 1, nil)
	}
}

// apps returns lines that begin with a, b and c in turn.
func apps(count, bytes int) []string {
	lines := numbered(count, bytes)
	for i := range lines {
		lines[i] = "abc"[i%3:i%3+1] + lines[i]
	}
	return lines
}

func of(app string, lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, app) })
}

func (s *shipper) awaitBacklog() {
	s.t.Helper()
	s.drain()
	if err := s.sink.(component.Holder).Drain(componenttest.Context(s.t)); err != nil {
		s.t.Fatalf("events still wait; troubles: %v", s.status.Troubles())
	}
}

func (s *shipper) waitingFiles() []string {
	files, _ := filepath.Glob(filepath.Join(s.dir, "sink", "waiting", "*", "[0-9]*"))
	return files
}

func TestEventsChooseTheirTopicKeyAndPartition(t *testing.T) {
	inBothDeliveries(t, func(t *testing.T, c *cluster, settings string) {
		s := start(c, settings+`topic = event.headers.app
			key = event.headers.user == "" ? null : 12 / event.headers.user
			partition = event.headers.to == "" ? null : event.headers.to`)
		b := event.New("")
		b.SetHeader(event.Header{Name: "app", Value: "a"})
		reasons := map[string]string{}
		for _, e := range []struct{ body, header, value, reason string }{
			{"1", "to", "1", ""},
			{"2", "app", "b", ""},
			{"3", "user", "4", ""},
			{"no name", "app", "", "not a topic name"},
			{"a path", "app", "../a", "not a topic name"},
			{"a long name", "app", strings.Repeat("n", 1<<20), "not a topic name"},
			{"internal", "app", "__consumer_offsets", "topic: "},
			{"no number", "user", "x", "key: "},
			{"negative", "to", "-1", "partition: "},
			{"beyond", "to", "2", "topic a has no partition 2, only 0 to 1"},
		} {
			b.Append([]byte(e.body), time.Now(), event.Range{}, event.Header{Name: e.header, Value: e.value})
			if e.reason != "" {
				reasons[e.body] = e.reason
			}
		}
		s.putBatch(b)
		s.expectIn("a", []string{"1", "3"})
		s.expectIn("b", []string{"2"})
		s.eachCommitted("a", func(value string, key []byte, partition int32) {
			if value == "1" && (key != nil || partition != 1) || value == "3" && string(key) != "3" {
				t.Errorf("%s has key %q, in partition %d", value, key, partition)
			}
		})
		for i, body := range s.letters {
			if !strings.Contains(s.reasons[i], reasons[body]) || len(s.reasons[i]) > 500 {
				t.Errorf("%q is a dead letter because %.500s", body, s.reasons[i])
			}
		}
		if len(s.letters) != len(reasons) {
			t.Errorf("the dead letters are %q", s.letters)
		}
	})
}

func TestFailureOfASharedExpressionRejectsTheWholeBatch(t *testing.T) {
	for _, settings := range []string{`topic = "${event.headers.basename}/"`, "key = 1 + event.headers.basename", "partition = event.headers.basename"} {
		s := start(newCluster(t, nil), settings)
		lines := numbered(50, 10)
		s.put(lines...)
		if s.drain(); !slices.Equal(s.letters, lines) || len(s.keys) != 2 || len(s.sent()) > 0 {
			t.Errorf("%s: %d events in %d letters, and %d batches sent", settings, len(s.letters), len(s.keys), len(s.sent()))
		}
	}
}

func TestTopicsBeyondTheLimitAreDeadLetters(t *testing.T) {
	s := start(newCluster(t, nil), byApp+"max_topics = 2")
	lines := apps(30, 10)
	s.put(lines...)
	s.expectIn("b", of("b", lines))
	if !slices.Equal(s.letters, of("c", lines)) || !strings.Contains(s.reasons[0], "max_topics") {
		t.Errorf("dead letters %q: %q", s.letters, s.reasons)
	}
}

// Were the topic's sequences to start again under the same producer, its next record would pass for a resend.
func TestIdleTopicIsForgottenAndLosesNothingWhenItReturns(t *testing.T) {
	inBothDeliveries(t, func(t *testing.T, c *cluster, settings string) {
		s := start(c, byApp+settings+"max_topics = 1\npartition = 0")
		s.stop()
		kafka.RefreshEvery(s.sink, 20*time.Millisecond)
		s.run()
		var lines []string
		for _, app := range []string{"a", "b", "a"} {
			agenttest.WaitFor(t, "room for topic "+app, func() bool {
				line := fmt.Sprintf("%s%06d", app, len(lines)+len(s.letters))
				s.put(line)
				if s.drain(); slices.Contains(s.letters, line) {
					return false
				}
				lines = append(lines, line)
				return true
			})
		}
		s.expectIn("a", of("a", lines))
	})
}

// There is more than the sink holds in memory, and every batch has events of the missing topic.
func TestMissingTopicHoldsUpNoOtherAndGetsItsEventsInOrderAfterARestart(t *testing.T) {
	inBothDeliveries(t, func(t *testing.T, c *cluster, settings string) {
		s := start(c, byApp+settings)
		lines := apps(4000, 2000)
		s.put(lines[:3000]...)
		s.expectIn("a", of("a", lines[:3000]))
		s.awaitTrouble("looking up topic c")
		if !s.status.FailingSince().IsZero() {
			t.Error("one refused topic makes the sink fail")
		}
		s.stop()
		s = s.copy("")
		s.put(lines[3000:3500]...)
		c.create("c")
		s.put(lines[3500:]...)
		s.awaitBacklog()
		for _, app := range []string{"a", "b", "c"} {
			s.expectIn(app, of(app, lines))
		}
		if troubles := s.status.Troubles(); len(troubles) > 0 {
			t.Errorf("still in trouble: %v", troubles)
		}
	})
}

func TestTopicThatRefusesWritesHoldsUpNoOther(t *testing.T) {
	inBothDeliveries(t, func(_ *testing.T, c *cluster, settings string) {
		c.create("c")
		refusals := 0
		c.setFault(func(*kmsg.ProduceRequest) fate {
			refusals++
			return fate{refuse: kerr.TopicAuthorizationFailed, only: "c"}
		})
		s := start(c, byApp+settings+"key = event.body")
		lines := apps(900, 100)
		s.put(lines[:600]...)
		s.expectIn("b", of("b", lines[:600]))
		s.awaitTrouble("sending to topic c")
		c.change(func() { refusals = 0 })
		agenttest.WaitFor(c.t, "a try with events from disk", func() (tried bool) {
			c.change(func() { tried = refusals > 0 })
			return tried
		})
		c.setFault(nil)
		s.put(lines[600:]...)
		s.awaitBacklog()
		s.expectIn("c", of("c", lines))
	})
}

func TestWaitingEventsAreBoundedAndFollowAMendedExpression(t *testing.T) {
	inBothDeliveries(t, func(t *testing.T, c *cluster, settings string) {
		s := start(c, byApp+settings+`max_waiting_size = "64KiB"`)
		lines := of("c", apps(18000, 2000))
		s.put(lines...)
		s.awaitTrouble("max_waiting_size")
		s.stop()
		if waited := s.status.Counters()["waited_events"]; waited == 0 || waited*2000 > 5<<20 {
			t.Errorf("%d events went to disk", waited)
		}
		if _, shown := s.status.Progress(); shown < 64<<10 {
			t.Errorf("it shows a backlog of %d bytes", shown)
		}
		// Only what was acknowledged is missing from the channel.
		mended := s.copy(settings + `topic = "${event.headers.none}b"`)
		if settings == "" {
			lines = lines[:s.status.Counters()["waited_events"]]
		}
		mended.awaitBacklog()
		agenttest.WaitFor(t, "it to show no backlog", func() bool { _, shown := mended.status.Progress(); return shown == 0 })
		var got []string
		mended.eachCommitted("b", func(value string, _ []byte, _ int32) { got = append(got, value) })
		if slices.Sort(got); !slices.Equal(got, lines) {
			t.Errorf("b holds %d records, want %d", len(got), len(lines))
		}
	})
}

func TestDamagedWaitingFileCostsOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	c := newCluster(t, noAutoCreation)
	s := start(c, byApp)
	for _, line := range []string{"c1", "c2"} {
		s.put(line)
		s.drain()
	}
	s.stop()
	must(t, os.WriteFile(s.waitingFiles()[0], []byte("garbage"), 0o600))
	c.create("c")
	s = s.copy("")
	s.awaitBacklog()
	s.expectIn("c", []string{"c2"})
	if left := s.waitingFiles(); s.status.Counters()["lost_batches"] != 1 || !strings.HasSuffix(fmt.Sprint(left), ".damaged]") {
		t.Errorf("counters %v, and files %v", s.status.Counters(), left)
	}
}

func TestFailingSinkSaysSoAndIsWellAgainInALaterRun(t *testing.T) {
	for name, settings := range map[string]string{"fixed topic": `topic = "a"`, "topic by event": byApp} {
		for fault, meddle := range map[string]func(*cluster){
			"no answer to lookups": func(c *cluster) { c.meddle = func(kmsg.Key) fate { return fate{loseReply: true} } },
			"a full disk": func(c *cluster) {
				c.fault = func(*kmsg.ProduceRequest) fate { return fate{refuse: kerr.KafkaStorageError} }
			},
		} {
			t.Run(name+", "+fault, func(t *testing.T) {
				t.Parallel()
				c := newCluster(t, nil)
				c.change(func() { meddle(c) })
				s := start(c, settings)
				lines := of("a", apps(30, 10))
				s.put(lines...)
				agenttest.WaitFor(t, "the sink to fail", func() bool { return !s.status.FailingSince().IsZero() })
				s.stop()
				c.change(func() { c.meddle, c.fault = nil, nil })
				s.run()
				s.expectIn("a", lines)
				if troubles := s.status.Troubles(); len(troubles) > 0 || !s.status.FailingSince().IsZero() {
					t.Errorf("it still fails: %v", troubles)
				}
			})
		}
	}
}
