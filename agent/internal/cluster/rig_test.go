package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
)

// rig runs real brokers with the ids 1 to 4, each when told to.
type rig struct {
	t            *testing.T
	addrs, peers map[int]string // for clients; for the cluster
	dirs         map[int]string
	brokers      map[int]*agenttest.Agent
}

func newRig(t *testing.T) *rig {
	r := &rig{t, map[int]string{}, map[int]string{}, map[int]string{}, map[int]*agenttest.Agent{}}
	for id := 1; id <= 4; id++ {
		r.addrs[id], r.peers[id], r.dirs[id] = agenttest.FreeAddr(t), agenttest.FreeAddr(t), t.TempDir()
	}
	return r
}

func newClusterOfThree(t *testing.T) *rig {
	r := newRig(t)
	for id := 1; id <= 3; id++ {
		r.start(id, 3)
	}
	r.ok("cluster wait --members 3")
	return r
}

// start starts a broker that lists the members from 1 to last, or has no cluster block if that is 1.
func (r *rig) start(id, last int) {
	var members []string
	for member := 1; member <= last; member++ {
		members = append(members, fmt.Sprintf("%d = %q", member, r.peers[member]))
	}
	block := ""
	if last > 1 {
		block = "cluster { members = { " + strings.Join(members, ", ") + " } }"
	}
	text := fmt.Sprintf("broker {\nid = %d\nlisten = %q\n%s\n}\n", id, r.addrs[id], block)
	r.brokers[id] = agenttest.Start(r.t, agenttest.WritePipeline(r.t, r.dirs[id], text))
}

func (r *rig) servers() []string { return []string{r.addrs[1], r.addrs[2], r.addrs[3], r.addrs[4]} }

func (r *rig) words(command string) []string {
	return append(strings.Fields(command), "--bootstrap-server", strings.Join(r.servers(), ","))
}

// ok runs a command that must succeed, and returns its stdout.
func (r *rig) ok(command string, args ...any) string {
	r.t.Helper()
	return agenttest.Output(r.t, "", r.words(fmt.Sprintf(command, args...))...)
}

// refused runs a command that must fail for a reason that matches the pattern.
func (r *rig) refused(pattern, command string) {
	r.t.Helper()
	result := agenttest.Exec(r.t, "", r.words(command)...)
	if result.Status != 1 {
		r.t.Fatalf("%s: status %d, want 1\n%s", command, result.Status, result.Stdout)
	}
	r.match(result.Stderr, pattern)
}

// waiting starts a command, and returns once it says that it waits for the given reason.
func (r *rig) waiting(reason, command string) *agenttest.Agent {
	r.t.Helper()
	process := agenttest.StartCommand(r.t, exec.Command(agenttest.Binary(r.t), r.words(command)...))
	agenttest.WaitFor(r.t, reason, func() bool { return process.Exited() || strings.Contains(process.Stderr(), reason) })
	if process.Exited() {
		r.t.Fatalf("%s did not wait", command)
	}
	return process
}

func (r *rig) match(text string, patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			r.t.Fatalf("no match for %q in:\n%s", pattern, text)
		}
	}
}

// await runs a command until it prints a match.
func (r *rig) await(pattern, command string) {
	r.t.Helper()
	agenttest.WaitFor(r.t, pattern+" from "+command, func() bool {
		return regexp.MustCompile("(?m)" + pattern).MatchString(agenttest.Exec(r.t, "", r.words(command)...).Stdout)
	})
}

type described struct {
	Controller int
	Members    []struct{ ID, Replicas, Leaders int }
}

func (r *rig) describe() (d described) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.ok("cluster --json")), &d); err != nil {
		r.t.Fatal(err)
	}
	return d
}

// wantEven fails unless all is in sync, and there are so many members that each hold and lead so many partitions.
func (r *rig) wantEven(members, replicas, leaders int) {
	r.t.Helper()
	r.ok("cluster wait")
	d := r.describe()
	for _, m := range d.Members {
		if len(d.Members) != members || m.Replicas != replicas || m.Leaders != leaders {
			r.t.Fatalf("want %d members with %d replicas and %d leaders each:\n%s", members, replicas, leaders, r.ok("cluster"))
		}
	}
}

// produce writes numbers to "logs", idempotently and with acks=all, and returns once some have arrived. The function
// that it returns stops that, and checks that the topic holds each number once, in order within its partition.
func (r *rig) produce(partitions int) (check func()) {
	const topic = "logs"
	client, err := kgo.NewClient(kgo.SeedBrokers(r.servers()...), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	var acked atomic.Int64
	var failure atomic.Pointer[error]
	ctx, stop := context.WithCancel(r.t.Context())
	sent := make(chan int, 1)
	go func() {
		n := 0
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; n++ {
			client.Produce(r.t.Context(), &kgo.Record{Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n))}, func(_ *kgo.Record, err error) {
				if acked.Add(1); err != nil {
					failure.CompareAndSwap(nil, &err)
				}
			})
			<-tick
		}
		sent <- n
	}()
	awaitAcks := func(n int) {
		agenttest.WaitFor(r.t, "acknowledgements", func() bool { return acked.Load() >= int64(n) })
	}
	awaitAcks(5 * partitions)
	return func() {
		r.t.Helper()
		awaitAcks(int(acked.Load()) + 2*partitions)
		stop()
		total := <-sent
		awaitAcks(total)
		if err := failure.Load(); err != nil {
			r.t.Fatalf("the producer failed: %v", *err)
		}
		r.wantNumbers(topic, partitions, total)
	}
}

func (r *rig) wantNumbers(topic string, partitions, total int) {
	r.t.Helper()
	want := make([][]string, partitions)
	for n := range total {
		want[n%partitions] = append(want[n%partitions], strconv.Itoa(n))
	}
	for i, records := range agenttest.AwaitRecords(r.t, r.addrs[r.describe().Controller], topic, total) {
		if !slices.Equal(records.Values(), want[i]) {
			r.t.Errorf("partition %d holds %v, want %v", i, records.Values(), want[i])
		}
	}
}
