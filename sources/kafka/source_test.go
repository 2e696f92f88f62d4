package kafka

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func (r *reader) expectCount(counter string, want int64, logged string) {
	r.t.Helper()
	if got := r.env.Status.Counters()[counter]; got != want || !strings.Contains(r.Log(), logged) {
		r.t.Fatalf("%s is %d, want %d and %q in the log", counter, got, want, logged)
	}
}

func TestRecordsBecomeEventsOfTheirPartitionsStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.produce(
		&kgo.Record{Partition: 1, Key: []byte("k\xff"), Value: []byte("\xcf\xb5\r\n\x00"), Headers: []kgo.RecordHeader{{Key: "app", Value: []byte("web")}}},
		&kgo.Record{Partition: 1, Value: []byte{}},
		&kgo.Record{Partition: 1, Key: []byte{}},
	)
	r := s.reader().start()
	events := r.await(3)
	for i, want := range []sourcetest.Event{
		{Body: "\xcf\xb5\r\n\x00", Headers: map[string]string{"topic": topic, "partition": "1", "offset": "0", "key": "k\xff", "app": "web"}},
		{Headers: map[string]string{"topic": topic, "partition": "1", "offset": "1"}},
		{Headers: map[string]string{"topic": topic, "partition": "1", "offset": "2", "key": ""}},
	} {
		got := events[i]
		if got.Body != want.Body || !maps.Equal(got.Headers, want.Headers) || got.Range != (event.Range{Begin: int64(i), End: int64(i + 1)}) {
			t.Errorf("event %d is %+v, want %+v", i, got, want)
		}
	}
	r.expectCount("null_value_events", 1, "null value")
	s.write(topic, 0, "other")
	if other := r.await(4)[3]; other.Stream == events[0].Stream || other.Stream == "" {
		t.Errorf("partitions 0 and 1 are the streams %q and %q", other.Stream, events[0].Stream)
	}
}

func TestOnlyWhatIsSafeIsCommittedAlsoWhileTheChannelsDrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.setOffset(topic, 0)
	first := s.reader()
	first.Hold()
	first.start()
	for i, value := range []string{"a", "b", "c"} {
		s.write(topic, 0, value)
		first.await(i + 1)
	}
	first.Commit(1)
	s.awaitCommitted(1)
	must(t, first.halt())
	first.Commit(1)
	first.stop()
	s.expectCommitted(2)

	second := s.reader().start()
	second.expect("c")
	if before, after := first.Events()[2].Stream, second.Events()[0].Stream; before != after {
		t.Errorf("the stream was %q, and is now %q", before, after)
	}
}

func TestAnOffsetThatATransactionHasPendingIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.write(topic, 0, "a", "b")
	s.setOffset(topic, 0)
	const id = "last owner"
	var p kafkaclient.Producer
	s.withCluster(func(cluster *kafkaclient.Cluster) error {
		session, err := cluster.NewSession(t.Context(), id, 2*agenttest.Patience)
		p = session.Producer
		return err
	})
	s.ask(&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group})
	s.ask(&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1, LeaderEpoch: -1}}}},
	})
	r := s.reader().start()
	agenttest.WaitFor(t, "the wait to be logged", func() bool { return strings.Contains(r.Log(), "an open transaction") || len(r.Events()) > 0 })
	s.ask(&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: true})
	r.expect("b")
}

// gate is a channel that is full until it is opened.
type gate struct {
	component.Emitter
	reached, opened chan struct{}
}

func (r *reader) behindGate() gate {
	g := gate{r.out, make(chan struct{}, 1), make(chan struct{})}
	r.out = g
	return g
}

func (g gate) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	if b.Len() > 0 {
		select {
		case g.reached <- struct{}{}:
		default:
		}
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
	}
	return g.Emitter.Emit(ctx, b, commit)
}

func TestASourceBehindAFullChannelStaysInItsGroup(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.write(topic, 0, "a")
	s.write(topic, 1, "b")
	stuck := s.reader()
	stuck.settings.SessionTimeout = 4 * time.Second // less than a rebalance waits for the channel
	full := stuck.behindGate()
	stuck.start()
	<-full.reached
	id := s.awaitMembers(1)[0]

	other := s.reader().start()
	if ids := s.awaitMembers(2); !slices.Contains(ids, id) {
		t.Fatalf("the members are %q, without %q", ids, id)
	}
	other.await(1)
	other.stop()
	s.expectCommitted(1)
	close(full.opened)
	s.awaitCommitted(2)
}

func TestARebalanceRepeatsOnlyWhatIsUnsafeInAPartitionThatMoves(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.write(topic, 0, "safe 0")
	s.write(topic, 1, "safe 1")
	first := s.reader().start()
	first.await(2)
	first.Hold()
	s.write(topic, 0, "held 0")
	s.write(topic, 1, "held 1")
	first.await(4)

	second := s.reader().start()
	moved := second.await(1)[0].Headers["partition"]
	s.awaitCommitted(3)
	s.write(topic, 0, "new 0")
	s.write(topic, 1, "new 1")
	stayed := map[string]string{"0": "1", "1": "0"}[moved]
	second.expect("held "+moved, "new "+moved)
	first.expect("safe 0", "safe 1", "held 0", "held 1", "new "+stayed)
	s.awaitCommitted(4)
	first.Release()
	s.awaitCommitted(6)
}

func TestStartAtEndSkipsOnlyWhatWasThereAndARegexFindsNewTopics(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.write(topic, 0, "old")
	r := s.reader()
	r.settings.Topics, r.settings.TopicRegex, r.settings.StartAt = nil, new(wholeName), "end"
	must(t, r.settings.TopicRegex.UnmarshalText([]byte("logs|logs-.*|__.*")))
	r.start()
	s.awaitCommitted(1)
	for _, name := range []string{"my-logs", "logs-web"} {
		s.create(name, 1)
		s.write(name, 0, name)
	}
	s.write(topic, 0, "new")
	r.expect("new", "logs-web")

	s.ask(&kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}})
	s.write(topic, 1, "added")
	r.expect("new", "logs-web", "added")
}

func TestATopicThatIsCreatedAgainIsANewStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.write(topic, 0, "a", "b")
	r := s.reader().start()
	s.awaitCommitted(2)
	s.createAgain()
	s.write(topic, 0, "c", "d", "e")
	agenttest.WaitFor(t, "the new topic, whole", func() bool {
		events := r.Events()
		old := events[0].Stream
		events = slices.DeleteFunc(events, func(e sourcetest.Event) bool { return e.Stream == old })
		return slices.Equal(sourcetest.Bodies(events), []string{"c", "d", "e"})
	})
	s.awaitCommitted(3)
}

func TestALateCommitForADeletedTopicSkipsNothingOfTheNextOfThatName(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.write(topic, 0, "a", "b")
	r := s.reader().start()
	r.await(2)
	r.stop()
	var late []kafkaclient.Mark
	s.withCluster(func(cluster *kafkaclient.Cluster) (err error) {
		late, err = cluster.Marks(t.Context(), group, nil)
		return err
	})
	s.createAgain()
	s.withCluster(func(cluster *kafkaclient.Cluster) error {
		return cluster.CommitMarks(t.Context(), kafkaclient.Membership{Group: group, Generation: -1}, 5*time.Second, late...)
	})
	s.expectCommitted(2)
	s.write(topic, 0, "x", "y", "z")
	r = s.reader()
	r.env.Once = true
	must(t, r.start().halt())
	if got := sourcetest.Bodies(r.Events()); !slices.Equal(got, []string{"x", "y", "z"}) {
		t.Errorf("got %q", got)
	}
}

func TestRecordsThatRetentionDeletedUnreadAreCountedAsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	const brief = "brief" // each record fills a segment, and retention keeps only the last
	agenttest.CreateTopic(t, s.addrs[0], brief, 1, 1, map[string]string{"segment.bytes": "1024", "retention.bytes": "1"})
	s.setOffset(brief, 1)
	filling := strings.Repeat("x", 1024)
	for range 4 {
		s.write(brief, 0, filling)
	}
	agenttest.WaitFor(t, "retention", func() bool { return agenttest.CountRecords(t, s.addrs[0], brief) == 1 })
	r := s.reader()
	r.settings.Topics = []string{brief}
	r.start().expect(filling)
	r.expectCount("lost_records", 2, "topic=brief partition=0 offset=1 resuming_at=3")
	s.awaitCommitted(4)
}

func TestAnOffsetPastTheEndStartsThePartitionAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.write(topic, 0, "a", "b")
	s.setOffset(topic, 100)
	r := s.reader()
	r.env.Once = true
	must(t, r.start().halt())
	r.expect("a", "b")
	r.expectCount("rewound_partitions", 1, "offset=100 resuming_at=0")
	s.expectCommitted(2)
}

func TestOnceShipsUpToTheEndsAtItsStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	var values []string
	for range 2000 { // more than one fetch takes
		values = append(values, strings.Repeat("x", 100))
	}
	s.write(topic, 0, values...)
	s.write(topic, 1, "one")
	r := s.reader()
	r.env.Once, r.settings.Topics = true, []string{topic, "missing"}
	full := r.behindGate()
	r.start()
	<-full.reached
	for partition := range int32(3) {
		s.write(topic, partition, "late")
	}
	close(full.opened)
	if err := r.halt(); err == nil || err.Error() != `topic "missing" does not exist` {
		t.Errorf("Run returned %v", err)
	}
	r.expect(append(values, "one")...)
	s.expectCommitted(2001)
}

func TestABrokerThatIsDownIsShownAndAwaited(t *testing.T) {
	t.Parallel()
	s, dir := site{t, []string{agenttest.FreeAddr(t)}}, t.TempDir()
	r := s.reader().start()
	awaitTrouble := func(text string) {
		agenttest.WaitFor(t, "the trouble "+text, func() bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(r.env.Status.Troubles())), func(err error) bool { return strings.Contains(err.Error(), text) })
		})
	}
	awaitTrouble("connection refused")
	stop := startBroker(t, s.addrs[0], dir)
	awaitTrouble(`topic "logs" does not exist`)
	s.create(topic, 1)
	r.Hold()
	s.write(topic, 0, "before")
	r.await(1)
	stop()
	r.Release()
	awaitTrouble("connection refused")

	startBroker(t, s.addrs[0], dir)
	s.write(topic, 0, "after")
	s.awaitCommitted(2)
	r.expect("before", "after")
	agenttest.WaitFor(t, "the troubles to end", func() bool { return len(r.env.Status.Troubles()) == 0 })
}
