//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// followed is a topic of one partition, and a source that is run on it now and then.
type followed struct {
	t        *testing.T
	addr     string
	topic    string
	pipeline string
}

func follow(t *testing.T, addr, replicas string, configs ...string) followed {
	f := followed{t: t, addr: addr, topic: newTopicName()}
	create := []string{"topics", "--create", "--topic", f.topic, "--replica-assignment", replicas}
	for _, config := range configs {
		create = append(create, "--config", config)
	}
	ours(t, addr, "", create...)
	f.pipeline = f.pipelineOf(f.topic)
	return f
}

func (f followed) pipelineOf(group string) string {
	return agenttest.WritePipeline(f.t, f.t.TempDir(), fmt.Sprintf(`
data_dir = "data"
source "kafka" "in" {
  %s
  topics   = [%q]
  group    = %q
  channels = [channel.buffer]
}
channel "memory" "buffer" {}
sink "stdout" "out" { channel = channel.buffer }
`, brokers(f.addr), f.topic, group))
}

// write sends a batch for each value, whose first letter is its key. Without a producer id, compaction leaves
// nothing of a batch.
func (f followed) write(values ...string) {
	f.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.addr), kgo.DisableIdempotentWrite(), kgo.MetadataMinAge(100*time.Millisecond))
	must(f.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(f.t.Context(), agenttest.Patience)
	defer cancel()
	for i, value := range values {
		record := &kgo.Record{Topic: f.topic, Key: []byte(value[:1]), Value: []byte(value), Timestamp: time.Now().Add(time.Duration(i) * time.Second)}
		must(f.t, client.ProduceSync(ctx, record).FirstErr())
	}
}

func (f followed) await(description string) {
	f.t.Helper()
	awaitOutput(f.t, f.addr, description, "topics", "--describe", "--topic", f.topic)
}

func (f followed) moveTo(broker string) {
	f.t.Helper()
	ours(f.t, f.addr, "", "cluster", "move", "--topic", f.topic, "--partition", "0", "--replicas", broker)
	f.await(`Leader: ` + broker + `\tReplicas: ` + broker + `\t`)
}

func (f followed) trim(before int64) {
	f.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.addr))
	must(f.t, err)
	defer client.Close()
	response, err := (&kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: f.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}},
	}}}).RequestWith(f.t.Context(), client)
	must(f.t, err)
	if answer := response.Topics[0].Partitions[0]; answer.LowWatermark != before {
		f.t.Fatalf("DeleteRecords gives %+v", answer)
	}
}

// expect runs the source once, and wants these records with no rewind.
func (f followed) expect(want ...string) {
	f.t.Helper()
	if log := f.read(want...); strings.Contains(log, "resuming_at") {
		f.t.Errorf("the source has jumped:\n%s", log)
	}
}

func (f followed) read(want ...string) (log string) {
	f.t.Helper()
	result := agenttest.Exec(f.t, "", "run", "--once", "-f", f.pipeline)
	if got := strings.Fields(result.Stdout); result.Status != 0 || !slices.Equal(got, want) {
		f.t.Errorf("got %q and status %d, want %q:\n%s", got, result.Status, want, result.Stderr)
	}
	return result.Stderr
}

func TestSourceGoesBackOnlyInALogThatWasCut(t *testing.T) {
	t.Run("Apache Kafka", func(t *testing.T) {
		kafka, err := apachekafka.Start(apachekafka.Config{Nodes: 3, Properties: map[string]string{"log.cleaner.backoff.ms": "200"}})
		must(t, err)
		defer kafka.Close()
		checkRewinds(t, kafka.Addrs()[2],
			func(id int) { must(t, kafka.Node(id).Stop()) },
			func(id int) { kafka.Node(id).Kill() },
			func(id int) { must(t, kafka.Node(id).Start()) })
	})
	t.Run("bundled", func(t *testing.T) {
		cluster := agenttest.StartCluster(t, 3, map[string]string{
			"log.cleaner.backoff.ms": "200", "broker.session.timeout.ms": "2000", "offsets.topic.num.partitions": "1", "min.insync.replicas": "1",
		})
		checkRewinds(t, cluster.Broker(3).Addr,
			func(id int) { cluster.Broker(int32(id)).Stop() },
			func(id int) { cluster.Broker(int32(id)).Kill() },
			func(id int) { cluster.Broker(int32(id)).Start() })
	})
}

// checkRewinds takes the address of broker 3, which stays up.
func checkRewinds(t *testing.T, addr string, stop, kill, start func(id int)) {
	ours(t, addr, "", "cluster", "wait", "--members", "3")
	t.Run("a new replica of a compacted log lacks the epoch", func(t *testing.T) {
		f := follow(t, addr, "1", "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.01")
		f.write("a")
		f.moveTo("2")
		f.write("b1")
		f.expect("a", "b1")
		f.moveTo("1")
		want := []string{"b2"}
		f.write(want...)
		agenttest.WaitFor(t, "compaction", func() bool {
			if len(want) < 20 { // a write seals the segment before it
				want = append(want, string(rune('b'+len(want))))
				f.write(want[len(want)-1])
			}
			return !slices.Contains(agenttest.ReadTopic(t, addr, f.topic)[0].Values(), "b1")
		})
		f.moveTo("3")
		f.expect(want...)
	})

	trimmed := follow(t, addr, "2")
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	cmd := exec.Command(agenttest.Binary(t), "run", "-f", trimmed.pipelineOf("running"))
	cmd.Stdout = output
	running := agenttest.StartCommand(t, cmd)
	printed := func() []string {
		text, err := os.ReadFile(output.Name())
		must(t, err)
		return strings.Fields(string(text))
	}
	awaitRunning := func(last string) {
		agenttest.WaitFor(t, last, func() bool { return slices.Contains(printed(), last) })
	}
	trimmed.write("a", "b")
	trimmed.expect("a", "b")
	awaitRunning("b")
	for _, broker := range []string{"1", "3", "2"} { // epochs without records
		trimmed.moveTo(broker)
	}
	trimmed.expect()
	trimmed.trim(2)
	trimmed.moveTo("1") // an empty copy
	trimmed.expect()
	trimmed.write("c")
	trimmed.moveTo("2")
	trimmed.expect("c")
	awaitRunning("c")

	cut := follow(t, addr, "1:2", "unclean.leader.election.enable=true")
	cut.write("a", "b")
	stop(2)
	cut.await(`Isr: 1\b[^,]*$`)
	cut.write("x", "y", "z")
	cut.expect("a", "b", "x", "y", "z")
	stop(1)
	start(2)
	cut.await(`Leader: 2\t`)
	cut.write("c", "d", "e")
	expectMatch(t, cut.read("c", "d", "e"), `offset=5 resuming_at=2`)

	trimmed.write("d") // its broker has restarted
	trimmed.trim(3)
	trimmed.expect("d")
	awaitRunning("d")
	running.Stop()
	if got := printed(); !slices.Equal(got, []string{"a", "b", "c", "d"}) || strings.Contains(running.Stderr(), "resuming_at") {
		t.Errorf("the source that ran throughout got %q:\n%s", got, running.Stderr())
	}

	// The first leader comes back, with its own records in place of the second's whole epoch.
	kill(2)
	start(1)
	cut.await(`Leader: 1\t`)
	expectMatch(t, cut.read("a", "b", "x", "y", "z"), `offset=5 resuming_at=0`)
}
