//go:build interop

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// The tools behind kafka-get-offsets.sh, kafka-producer-perf-test.sh and kafka-consumer-perf-test.sh.
const (
	offsetsTool      apachekafka.Tool = "org.apache.kafka.tools.GetOffsetShell"
	producerPerfTool apachekafka.Tool = "org.apache.kafka.tools.ProducerPerformance"
	consumerPerfTool apachekafka.Tool = "org.apache.kafka.tools.ConsumerPerformance"
)

func TestJavasGetOffsetsFindsEndsAndTimes(t *testing.T) {
	onBundledClusters(t, func(t *testing.T, addr string, copies int) {
		agenttest.CreateTopic(t, addr, "orders", 2, copies, nil)
		client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		must(t, err)
		defer client.Close()
		start := time.Now()
		at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
		for _, second := range []int{0, 1, 5, 2} {
			must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: at(second)}).FirstErr())
		}
		// The tool leaves out a partition that has no such record.
		for moment, want := range map[string]string{
			"earliest":                    "orders:0:0\norders:1:0\n",
			"latest":                      "orders:0:4\norders:1:0\n",
			"max-timestamp":               "orders:0:2\n",
			fmt.Sprint(at(1).UnixMilli()): "orders:0:1\n",
			fmt.Sprint(at(6).UnixMilli()): "",
		} {
			if got := java(t, offsetsTool, addr, "", "--topic", "orders", "--time", moment); got != want {
				t.Errorf("--time %s prints %q, want %q", moment, got, want)
			}
		}
	})
}

func TestJavasPerformanceTestsMoveEveryRecord(t *testing.T) {
	onBundledClusters(t, func(t *testing.T, addr string, copies int) {
		agenttest.CreateTopic(t, addr, "load", 3, copies, nil)
		expectMatch(t, java(t, producerPerfTool, addr, "", "--topic", "load", "--num-records", "50000", "--record-size", "200", "--throughput", "-1"),
			`^50000 records sent, .* 99.9th\.$`)
		if stored := agenttest.CountRecords(t, addr, "load"); stored != 50000 {
			t.Errorf("the topic holds %d records, want 50000", stored)
		}
		// The third column is in MiB, and the fifth in records.
		expectMatch(t, java(t, consumerPerfTool, addr, "", "--topic", "load", "--num-records", "50000", "--timeout", "60000"),
			`^[^,]+, [^,]+, 9\.5367, [^,]+, 50000, `)
	})
}
