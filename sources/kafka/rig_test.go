package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

const (
	topic = "logs"
	group = "readers"
)

var quickBroker = map[string]string{
	"group.min.session.timeout.ms": "1000", "offsets.topic.num.partitions": "1", "log.retention.check.interval.ms": "100",
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a cluster as its clients see it.
type site struct {
	t     testing.TB
	addrs []string
}

// startBroker runs a broker in this process, until stop or the test's end.
func startBroker(t testing.TB, addr, dir string) (stop func()) {
	running, err := broker.Start(broker.Config{
		DataDir: dir, ID: 1, Listen: addr, MinFreeSpace: new(int64(1 << 20)), Properties: quickBroker, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	stop = sync.OnceFunc(func() { must(t, running.Close()) })
	t.Cleanup(stop)
	return stop
}

// newSite returns a broker that has the topic.
func newSite(t testing.TB, partitions int) site {
	s := site{t, []string{agenttest.FreeAddr(t)}}
	startBroker(t, s.addrs[0], t.TempDir())
	s.create(topic, partitions)
	return s
}

func (s site) create(topic string, partitions int) {
	agenttest.CreateTopic(s.t, s.addrs[0], topic, partitions, len(s.addrs), nil)
}

func (s site) createAgain() {
	s.ask(&kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, TopicNames: []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new(topic)}}})
	s.create(topic, 1)
}

func (s site) produce(records ...*kgo.Record) {
	s.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addrs...), kgo.DefaultProduceTopic(topic), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(s.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), agenttest.Patience)
	defer cancel()
	must(s.t, client.ProduceSync(ctx, records...).FirstErr())
}

func (s site) write(topic string, partition int32, values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	s.produce(records...)
}

func (s site) ask(request kmsg.Request) kmsg.Response {
	s.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addrs...))
	must(s.t, err)
	defer client.Close()
	response, err := client.Request(s.t.Context(), request)
	must(s.t, err)
	return response
}

func (s site) withCluster(do func(*kafkaclient.Cluster) error) {
	s.t.Helper()
	cluster := kafkaclient.Access{}.Cluster(s.addrs, nil)
	defer cluster.Close()
	agenttest.WaitUntilNil(s.t, "the coordinator", func() error { return do(cluster) })
}

// committed returns the sum of the group's offsets.
func (s site) committed() (sum int64) {
	s.t.Helper()
	s.withCluster(func(cluster *kafkaclient.Cluster) error {
		offsets, err := cluster.Committed(s.t.Context(), group, 5*time.Second)
		sum = 0
		for offset := range maps.Values(offsets) {
			sum += offset
		}
		return err
	})
	return sum
}

func (s site) setOffset(topic string, offset int64) {
	s.withCluster(func(cluster *kafkaclient.Cluster) error {
		return cluster.Commit(s.t.Context(), kafkaclient.Membership{Group: group, Generation: -1},
			map[kafkaclient.Partition]int64{{Topic: topic}: offset}, 5*time.Second)
	})
}

func (s site) awaitCommitted(want int64) {
	s.t.Helper()
	agenttest.WaitFor(s.t, fmt.Sprint("offsets that add up to ", want), func() bool { return s.committed() == want })
}

func (s site) expectCommitted(want int64) {
	s.t.Helper()
	if got := s.committed(); got != want {
		s.t.Fatalf("the group's offsets add up to %d, want %d", got, want)
	}
}

// awaitMembers returns the ids of a stable group of that size.
func (s site) awaitMembers(count int) (ids []string) {
	s.t.Helper()
	agenttest.WaitFor(s.t, fmt.Sprint(count, " members"), func() bool {
		described := s.ask(&kmsg.DescribeGroupsRequest{Groups: []string{group}}).(*kmsg.DescribeGroupsResponse).Groups[0]
		ids = nil
		for _, member := range described.Members {
			ids = append(ids, member.MemberID)
		}
		return described.State == "Stable" && len(ids) == count
	})
	return ids
}

// reader is a source, and the pipeline behind it.
type reader struct {
	sourcetest.Pipeline
	t        testing.TB
	settings *settings
	env      component.Env
	out      component.Emitter
	halt     func() error // waits for Run to return, and with Once does not interrupt it
	stop     func()       // halts and closes
}

func (s site) reader() *reader {
	r := &reader{t: s.t, settings: Type().Settings().(*settings)}
	r.settings.Brokers, r.settings.Topics, r.settings.Group, r.settings.Poll = s.addrs, []string{topic}, new(group), 250*time.Millisecond
	r.env, r.out = r.Env(), &r.Pipeline
	return r
}

func (r *reader) start() *reader {
	source, err := r.settings.Open(r.env)
	must(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*agenttest.Patience)
	result := make(chan error, 1)
	go func() { result <- source.Run(ctx, r.out) }()
	r.halt = sync.OnceValue(func() error {
		defer cancel()
		if !r.env.Once {
			cancel()
		}
		return <-result
	})
	r.stop = sync.OnceFunc(func() {
		_ = r.halt() // a test that expects an error calls halt itself
		must(r.t, source.Close())
	})
	r.t.Cleanup(func() {
		if r.stop(); r.t.Failed() {
			r.t.Log(r.Log())
		}
	})
	return r
}

func (r *reader) await(count int) []sourcetest.Event {
	r.t.Helper()
	agenttest.WaitFor(r.t, fmt.Sprint(count, " events"), func() bool { return len(r.Events()) >= count })
	return r.Events()
}

// expect waits for exactly these bodies, in any order.
func (r *reader) expect(want ...string) {
	r.t.Helper()
	got := sourcetest.Bodies(r.await(len(want)))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}
