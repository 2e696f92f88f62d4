package brokerview

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/live"
)

// host is a pipeline that has only a broker.
type host struct {
	live.Pipeline
	*broker.Broker
	dials  atomic.Int64
	silent string // the address of a member that takes connections and never answers
}

func (h *host) Snapshot() live.Snapshot {
	if h.Broker == nil {
		return live.Snapshot{}
	}
	return live.Snapshot{Broker: h.Addr()}
}

func (h *host) DialBroker(ctx context.Context, addr string) (net.Conn, error) {
	if h.dials.Add(1); addr == h.silent {
		near, _ := net.Pipe()
		return near, nil
	}
	return h.Dial(ctx, addr)
}

func (h *host) view(t *testing.T) *View {
	viewer := New(h)
	viewer.patience = agenttest.Patience
	return viewer.View(t.Context())
}

func startBroker(t *testing.T, config broker.Config) *host {
	config.DataDir, config.Listen, config.MinFreeSpace = t.TempDir(), "127.0.0.1:0", new(int64(0))
	config.Logger, config.Properties = slog.New(slog.DiscardHandler), map[string]string{"offsets.topic.num.partitions": "3"}
	b, err := broker.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return &host{Broker: b}
}

func newClient(t *testing.T, h *host, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(h.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// fill puts so many records in each partition of the topic "logs".
func fill(t *testing.T, h *host, counts ...int) {
	var records []*kgo.Record
	for partition, count := range counts {
		for range count {
			records = append(records, &kgo.Record{Topic: "logs", Partition: int32(partition), Value: []byte("line")})
		}
	}
	if err := newClient(t, h).ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func commit(t *testing.T, h *host, group string, offsets ...int64) {
	cluster := kafkaclient.Access{}.Cluster([]string{h.Addr()}, nil)
	defer cluster.Close()
	byPartition := map[kafkaclient.Partition]int64{}
	for number, offset := range offsets {
		byPartition[kafkaclient.Partition{Topic: "logs", Number: int32(number)}] = offset
	}
	agenttest.WaitUntilNil(t, "the commit", func() error {
		return cluster.Commit(t.Context(), kafkaclient.Membership{Group: group, Generation: -1}, byPartition, agenttest.Patience)
	})
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestThereIsNoViewWithoutABroker(t *testing.T) {
	expect(t, "the view", New(&host{}).View(t.Context()), (*View)(nil))
}

func TestLookingCreatesNothingAndNeedsNoLogin(t *testing.T) {
	h := startBroker(t, broker.Config{ID: 0, SASL: &broker.SASL{Users: map[string]string{"a": "b"}}, ACL: &broker.ACL{SuperUsers: []string{"a"}}})
	h.view(t)
	view := h.view(t)
	expect(t, "problems, topics and groups", []int{len(view.Problems), len(view.Topics), len(view.Groups)}, []int{0, 0, 0})
	expect(t, "the controller", view.Controller, int32(0))
	if b := view.Broker(0); b == nil || !b.Answered || len(b.Dirs) != 1 || b.Dirs[0].FreeBytes <= 0 {
		t.Errorf("the broker is %+v", b)
	}
}

func TestAViewHasOffsetsSizesAndLags(t *testing.T) {
	h := startBroker(t, broker.Config{ID: 1})
	agenttest.CreateTopic(t, h.Addr(), "logs", 3, 1, nil)
	fill(t, h, 10, 4)
	deletion := &kmsg.DeleteRecordsRequest{TimeoutMillis: 10000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "logs", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}},
	}}
	if _, err := deletion.RequestWith(t.Context(), newClient(t, h)); err != nil {
		t.Fatal(err)
	}
	sink := "millrace-" + strings.Repeat("A", 26)
	commit(t, h, "billing", 3, 9)
	commit(t, h, sink, 1)

	view := h.view(t)
	expect(t, "problems", view.Problems, []string(nil))
	first := view.Partition("logs", 0)
	expect(t, "the first partition", *first, Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}, Start: 2, End: 10, Sizes: first.Sizes})
	if sizes := []int64{first.Bytes(), view.Partition("logs", 1).Bytes(), view.Partition("logs", 2).Bytes()}; sizes[0] <= sizes[1] || sizes[1] <= 0 || sizes[2] != 0 {
		t.Errorf("partitions of 10, 4 and 0 records have %v bytes", sizes)
	}
	expect(t, "which topics are internal", []bool{view.Topic("__consumer_offsets").Internal, view.Topic("logs").Internal}, []bool{true, false})
	expect(t, "groups", view.Groups, []Group{
		{Name: "billing", State: "Empty", Coordinator: 1, Offsets: []Offset{
			{Topic: "logs", Partition: 0, Committed: 3, End: 10, Lag: 7}, {Topic: "logs", Partition: 1, Committed: 9, End: 4, Lag: 0},
		}},
		{Name: sink, State: "Empty", Coordinator: 1, SinkState: true, Offsets: []Offset{{Topic: "logs", Committed: 1, End: 10, Lag: Unknown}}},
	})
	expect(t, "the groups' lags", []int64{view.Groups[0].Lag(), view.Groups[1].Lag()}, []int64{7, Unknown})
}

func TestAMemberOwnsItsPartitionsBeforeItCommits(t *testing.T) {
	h := startBroker(t, broker.Config{ID: 1})
	agenttest.CreateTopic(t, h.Addr(), "logs", 1, 1, nil)
	fill(t, h, 5)
	newClient(t, h, kgo.ConsumerGroup("读者"), kgo.ConsumeTopics("logs"), kgo.ClientID("app"), kgo.DisableAutoCommit()).PollFetches(t.Context())
	g := h.view(t).Groups[0]
	expect(t, "the group", []string{g.Name, g.State, g.ProtocolType, g.Members[0].ClientID}, []string{"读者", "Stable", "consumer", "app"})
	expect(t, "its offsets", g.Offsets, []Offset{{Topic: "logs", Committed: Unknown, End: 5, Lag: Unknown, Owner: g.Members[0].ID}})
}

func TestGroupsWhoseNamesExceedOneRequestAreAllSeen(t *testing.T) {
	h := startBroker(t, broker.Config{ID: 1})
	agenttest.CreateTopic(t, h.Addr(), "logs", 1, 1, nil)
	const count = 70
	for i := range count {
		commit(t, h, fmt.Sprintf("%032000d", i), int64(i))
	}
	view := h.view(t)
	expect(t, "problems", view.Problems, []string(nil))
	expect(t, "groups", len(view.Groups), count)
	for i, g := range view.Groups {
		expect(t, "an offset", g.Offsets[0].Committed, int64(i))
	}
}

func TestCallersShareAViewUntilItIsOld(t *testing.T) {
	h := startBroker(t, broker.Config{ID: 1})
	viewer := New(h)
	viewer.freshFor = time.Hour
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { viewer.View(t.Context()) })
	}
	callers.Wait()
	first := viewer.View(t.Context())
	expect(t, "connections, for the layout and the one member", h.dials.Load(), int64(2))
	viewer.freshUntil = time.Now()
	if viewer.View(t.Context()) == first {
		t.Error("an old view was given out")
	}
}

func TestAViewHasWhatTheRemainingMembersKnow(t *testing.T) {
	members := map[int32]string{1: agenttest.FreeAddr(t), 2: agenttest.FreeAddr(t), 3: agenttest.FreeAddr(t)}
	var hosts []*host
	for id := range int32(3) {
		hosts = append(hosts, startBroker(t, broker.Config{ID: id + 1, Members: members}))
	}
	h, last := hosts[0], hosts[2]
	agenttest.WaitFor(t, "all to join", func() bool { return !slices.ContainsFunc(hosts, func(h *host) bool { return !h.Stats().Joined }) })
	agenttest.CreateTopic(t, h.Addr(), "logs", 3, 3, nil)
	agenttest.CreateTopic(t, h.Addr(), "single", 3, 1, nil)
	fill(t, h, 1, 1, 1)

	h.silent = last.Addr()
	viewer := New(h)
	viewer.patience, viewer.freshFor = 300*time.Millisecond, 0
	var view *View
	agenttest.WaitFor(t, "a view for which the others were in time", func() bool {
		view = viewer.View(t.Context())
		return len(view.Problems) == 1 && len(view.Brokers) == 3
	})
	expect(t, "problems", view.Problems, []string{"broker 3: no answer in 300ms"})
	for _, p := range view.Topic("logs").Partitions {
		expect(t, "the end", p.End, map[bool]int64{false: 1, true: Unknown}[p.Leader == 3])
		expect(t, "sizes", len(p.Sizes), 2)
	}

	_ = last.Close()
	agenttest.WaitFor(t, "the member to be down", func() bool {
		view = h.view(t)
		return slices.Equal(view.Problems, []string{"broker 3 is down"}) &&
			!slices.ContainsFunc(view.Topic("logs").Partitions, func(p Partition) bool { return p.End != 1 })
	})
	for _, p := range view.Topic("logs").Partitions {
		expect(t, "under-replicated, below the minimum", []bool{p.UnderReplicated, p.BelowMinimum}, []bool{true, false})
	}
	for _, p := range view.Topic("single").Partitions {
		expect(t, "offline", p.Leader == Unknown && p.End == Unknown && p.BelowMinimum, p.Replicas[0] == 3)
	}

	_ = h.Close()
	if view = h.view(t); len(view.Brokers) != 0 || len(view.Problems) != 1 {
		t.Errorf("the view of a closed broker is %+v", view)
	}
}
