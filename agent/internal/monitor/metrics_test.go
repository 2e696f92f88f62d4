package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/live"
)

type samples agenttest.Metrics

// scrape fails the test if the registry left anything out.
func (r *rig) scrape(edits ...func(*http.Request)) samples {
	r.t.Helper()
	got := r.get("/metrics", edits...)
	equal(r.t, "the scrape's status", got.status, http.StatusOK)
	if strings.Contains(r.logged(), "error gathering metrics") {
		r.t.Fatal(r.logged())
	}
	all, err := agenttest.ParseMetrics(got.body)
	must(r.t, err)
	return samples(all)
}

func (s samples) sum(name string, labels ...string) float64 {
	return agenttest.Metrics(s).Sum(name, labels...)
}

func (s samples) expect(t *testing.T, want samples) {
	t.Helper()
	for series, value := range want {
		if got, served := s[series]; !served || got != value {
			t.Errorf("%s is %v (served: %v), want %v", series, got, served, value)
		}
	}
}

func busyPipeline() *pipeline {
	out := sink("out", "buffer", live.Failing)
	out.Flow, out.LastError = live.Flow{Events: 5, Bytes: 50}, &live.Trouble{Last: time.UnixMilli(1700000001500)}
	out.LagBytes = 6
	out.Counters = map[string]int64{"dead_letter_events": 2, "dead_letter_bytes": 20, "retried_batches": 3}
	p := running(
		live.Block{Kind: "source", Type: "tail", Name: "应用", State: live.Waiting, Flow: live.Flow{Events: 9, Bytes: 90}, LagBytes: 400,
			Counters: map[string]int64{"pinned_bytes": 7, "emitted_events": 9}},
		live.Block{Kind: "channel", Type: "wal", Name: "buffer", State: live.Well, Flow: live.Flow{Events: 8, Bytes: 80},
			Fill: &live.Fill{Bytes: 30, MaxBytes: 100, SecondsUntilFull: new(12.5)}},
		out,
		live.Block{Kind: "dead_letter", State: live.Well, Fill: &live.Fill{Bytes: 21, MaxBytes: 256}},
	)
	p.snapshot.Reloads, p.snapshot.FailedReloads, p.snapshot.LastReload = 4, 1, &live.Reload{Error: "a typo"}
	return p
}

func TestEachBlockHasItsMetrics(t *testing.T) {
	got := serve(t, Config{}, busyPipeline()).scrape()
	got.expect(t, samples{
		`millrace_source_events_total{source="应用"}`: 9, `millrace_source_bytes_total{source="应用"}`: 90, `millrace_source_lag_bytes{source="应用"}`: 400,
		`millrace_block_state{block="source.应用",state="waiting"}`: 1, `millrace_block_state{block="source.应用",state="ok"}`: 0,
		`millrace_block_pinned_bytes{block="source.应用"}`: 7, `millrace_block_info{block="source.应用",kind="source",type="tail"}`: 1,

		`millrace_channel_events_total{channel="buffer"}`: 8, `millrace_channel_bytes_total{channel="buffer"}`: 80,
		`millrace_channel_backlog_bytes{channel="buffer"}`: 30, `millrace_channel_capacity_bytes{channel="buffer"}`: 100,
		`millrace_channel_time_until_full_seconds{channel="buffer"}`: 12.5, `millrace_channel_working_sinks{channel="buffer"}`: 0,

		`millrace_sink_events_total{sink="out"}`: 5, `millrace_sink_bytes_total{sink="out"}`: 50, `millrace_sink_backlog_bytes{sink="out"}`: 6,
		`millrace_block_last_error_timestamp_seconds{block="sink.out"}`: 1700000001.5, `millrace_block_retried_batches_total{block="sink.out"}`: 3,
		`millrace_dead_letter_events_total{block="sink.out"}`: 2, `millrace_dead_letter_bytes_total{block="sink.out"}`: 20,

		`millrace_dead_letter_store_bytes`: 21, `millrace_dead_letter_store_capacity_bytes`: 256, `millrace_start_time_seconds`: 1700000000,
		`millrace_reloads_total{result="applied"}`: 4, `millrace_reloads_total{result="refused"}`: 1, `millrace_last_reload_successful`: 0,
	})
	equal(t, "the version", got.sum("millrace_build_info", `version="v1.2.3"`), 1)
	equal(t, "Go's and the process's metrics", got["go_goroutines"] > 0 && got["process_open_fds"] > 0, true)
}

func TestLossesStartAtZeroAndAddUpByUnit(t *testing.T) {
	lossy := live.Block{Kind: "source", Name: "b", Counters: map[string]int64{
		"lost_bytes": 1, "lost_datagram_bytes": 2, "abandoned_bytes": 4, "filtered_bytes": 100,
		"lost_events": 1, "lost_records": 2, "dropped_datagrams": 8, "lost_widgets": 16, "dropped_repeat_events": 100, "lost_batches": 3,
	}}
	serve(t, Config{}, running(live.Block{Kind: "source", Name: "a"}, lossy)).scrape().expect(t, samples{
		`millrace_lost_bytes_total{block="source.a"}`: 0, `millrace_lost_bytes_total{block="source.b"}`: 7,
		`millrace_lost_events_total{block="source.a"}`: 0, `millrace_lost_events_total{block="source.b"}`: 27,
		`millrace_lost_batches_total{block="source.a"}`: 0, `millrace_lost_batches_total{block="source.b"}`: 3,
		`millrace_dead_letter_events_total{block="source.a"}`: 0,
	})
}

func TestNoCounterNameBreaksAScrape(t *testing.T) {
	odd := map[string]int64{"": 1, "丢失": 2, "\xff": 4, "Odd Name": 1, "odd-name": 2, "odd_name_total": 4, "a\"}\n": 1, "info": 1, "state": 1, "total": 1, "9": 1}
	odd[strings.Repeat("x", 1000)], odd[strings.Repeat("x", 1001)] = 1, 2
	many := map[string]int64{"lost_bytes": 5}
	for i := range 1000 {
		many[fmt.Sprint("c", i)] = 1
	}
	got := serve(t, Config{}, running(live.Block{Kind: "sink", Name: "odd", Counters: odd}, live.Block{Kind: "sink", Name: "many", Counters: many})).scrape()
	got.expect(t, samples{
		`millrace_block_unnamed_total{block="sink.odd"}`: 7, `millrace_block_odd_name_total{block="sink.odd"}`: 7,
		`millrace_block_` + strings.Repeat("x", maxCounterNameBytes) + `_total{block="sink.odd"}`: 3, `millrace_lost_bytes_total{block="sink.many"}`: 5,
	})
	maps.DeleteFunc(got, func(series string, _ float64) bool { return !strings.HasPrefix(series, "millrace_block_c") })
	equal(t, "the counters of a block that has too many", len(got), maxCounters)
}

// traffic gives each partition of a new topic "logs" four records, and each group the offset 1 in all of them.
func traffic(t *testing.T, addr string, partitions, replicas int, groups ...string) {
	agenttest.CreateTopic(t, addr, "logs", partitions, replicas, nil)
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer client.Close()
	var records []*kgo.Record
	offsets := map[kafkaclient.Partition]int64{}
	for i := range int32(4 * partitions) {
		records = append(records, &kgo.Record{Topic: "logs", Partition: i / 4, Value: []byte("line")})
		offsets[kafkaclient.Partition{Topic: "logs", Number: i / 4}] = 1
	}
	must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	cluster := kafkaclient.Access{}.Cluster([]string{addr}, nil)
	defer cluster.Close()
	for _, group := range groups {
		agenttest.WaitUntilNil(t, "the commit", func() error {
			return cluster.Commit(t.Context(), kafkaclient.Membership{Group: group, Generation: -1}, offsets, agenttest.Patience)
		})
	}
}

func TestNoGroupNameBreaksAScrape(t *testing.T) {
	p, long := running().withBroker(t, broker.Config{}), strings.Repeat("组", 1000)
	groups := []string{"账单", "\xb6\xa9", "\xb5\xa5", "a\"\\\n}", long + "1", long + "2"}
	traffic(t, p.broker.Addr(), 1, 1, groups...)
	got := serve(t, Config{}, p).scrape()
	equal(t, "the lag of all", got.sum("millrace_group_lag_offsets"), float64(3*len(groups)))
	got.expect(t, samples{
		`millrace_group_lag_offsets{group="账单",partition="0",topic="logs"}`: 3, `millrace_group_committed_offset{group="账单",partition="0",topic="logs"}`: 1,
		`millrace_group_members{group="账单"}`: 0, `millrace_group_state{group="账单",state="Empty"}`: 1,
	})
}

func TestSumsOverAClusterCountEachThingOnce(t *testing.T) {
	members := map[int32]string{1: agenttest.FreeAddr(t), 2: agenttest.FreeAddr(t), 3: agenttest.FreeAddr(t)}
	var all []*pipeline
	for id := range int32(3) {
		all = append(all, running().withBroker(t, broker.Config{ID: id + 1, Members: members}))
	}
	for _, p := range all {
		agenttest.WaitFor(t, "it to join", func() bool { return p.broker.Stats().Joined })
	}
	traffic(t, all[0].broker.Addr(), 6, 3, "a", "b", "c", "d")
	agenttest.CreateTopic(t, all[0].broker.Addr(), "single", 3, 1, nil)
	awaitSums := func(members []*pipeline, want samples) {
		t.Helper()
		agenttest.WaitUntilNil(t, "the sums", func() error {
			total := samples{}
			for _, p := range members {
				r := serve(t, Config{}, p) // a new one has no view cached
				for series, value := range r.scrape() {
					total[series] += value
				}
				r.Close()
			}
			for selector, value := range want {
				if words := strings.Fields(selector); total.sum("millrace_"+words[0], words[1:]...) != value {
					return fmt.Errorf("%s is %v, want %v", selector, total.sum("millrace_"+words[0], words[1:]...), value)
				}
			}
			return nil
		})
	}
	awaitSums(all, samples{
		"broker_is_controller": 1, "cluster_member_up": 3, "broker_view_complete": 3, "group_lag_offsets": 4 * 6 * 3, `group_state "Empty"`: 4,
		`partition_end_offset "logs"`: 24, `partition_received_records_total "logs"`: 24, `partition_replicas "logs"`: 18,
		`replica_in_sync "logs"`: 18, `partition_available "single"`: 3, "partition_under_replicated": 0,
	})
	must(t, all[2].broker.Close())
	awaitSums(all[:2], samples{
		"broker_is_controller": 1, "cluster_member_up": 2, "broker_view_complete": 2, "group_lag_offsets": 4 * 6 * 3,
		`partition_end_offset "logs"`: 24, `partition_under_replicated "logs"`: 6, `partition_in_sync_replicas "logs"`: 12,
		`partition_below_min_isr "logs"`: 0, `partition_available "single"`: 2, `partition_replicas "single"`: 3, `partition_below_min_isr "single"`: 1,
	})
}
