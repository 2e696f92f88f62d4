package kafka

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
)

const relayPartitions = 4

// route is an edge and a central broker, and what has been written at the edge.
type route struct {
	t             *testing.T
	edge, central site
	written       map[string]string // each record's fingerprint, by value
}

func newRoute(t *testing.T, edge site) *route {
	return &route{t, edge, newSite(t, 3), map[string]string{}}
}

func fingerprint(key []byte, headers []string, at time.Time) string {
	return fmt.Sprintf("key %q (null: %t), headers %q, at %d", key, key == nil, headers, at.UnixMilli())
}

// write mixes null, empty and binary keys, and headers that repeat or have the names of the source's own.
func (r *route) write(count int) {
	var records []*kgo.Record
	for range count {
		n := len(r.written)
		record := &kgo.Record{
			Partition: int32(n % relayPartitions), Value: fmt.Appendf(nil, "\xb5\xc4 record %d\n", n),
			Key: [][]byte{nil, {}, fmt.Appendf(nil, "\xff%d", n%50)}[n%3], Timestamp: time.Now().Add(-time.Duration(n) * time.Second),
		}
		headers := []string{"key=a header", "offset=7", "tag=a", "tag=\xfe", "topic="}[:n%7%6]
		for _, header := range headers {
			name, value, _ := strings.Cut(header, "=")
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		r.written[string(record.Value)] = fingerprint(record.Key, headers, record.Timestamp)
		records = append(records, record)
	}
	r.edge.produce(records...)
}

func (r *route) pipeline(dir, channel, sourceExtra, sinkExtra string) string {
	return agenttest.WritePipeline(r.t, dir, fmt.Sprintf(`
source "kafka" "edge" {
  brokers  = ["%s"]
  topics   = [%q]
  group    = %q
  channels = [channel.relay]
  %s
}
channel %q "relay" {}
sink "kafka" "central" {
  channel = channel.relay
  brokers = [%q]
  topic   = %q
  %s
}`, strings.Join(r.edge.addrs, `", "`), topic, group, sourceExtra, channel, r.central.addrs[0], topic, sinkExtra))
}

// audit fails unless every record has arrived intact, and returns the number of repeats.
func (r *route) audit() (repeats int) {
	r.t.Helper()
	arrived := map[string]bool{}
	for _, partition := range agenttest.ReadTopic(r.t, r.central.addrs[0], topic) {
		for _, record := range partition {
			var headers []string
			for _, h := range record.Headers {
				headers = append(headers, string(h.Key)+"="+string(h.Value))
			}
			if got, want := fingerprint(record.Key, headers, record.Timestamp), r.written[string(record.Value)]; got != want {
				r.t.Fatalf("%q has %s, want %s", record.Value, got, want)
			}
			if record.Key != nil && int(record.Partition) != kafkaclient.PartitionForKey(record.Key, 3) {
				r.t.Fatalf("key %q is in partition %d", record.Key, record.Partition)
			}
			if arrived[string(record.Value)] {
				repeats++
			}
			arrived[string(record.Value)] = true
		}
	}
	if len(arrived) != len(r.written) {
		r.t.Fatalf("%d of %d records have arrived", len(arrived), len(r.written))
	}
	return repeats
}

func TestARelayThatIsKilledLosesNothing(t *testing.T) {
	for _, channel := range []string{"memory", "wal"} {
		t.Run(channel, func(t *testing.T) {
			t.Parallel()
			r, dir := newRoute(t, newSite(t, relayPartitions)), t.TempDir()
			const session = `session_timeout = "2s"`
			for range 3 {
				// The slow sink keeps records in the channel, which a commit that came too early would lose.
				r.write(5000)
				before := r.edge.committed()
				relay := agenttest.Start(t, r.pipeline(dir, channel, session, "rate_limit = \"100KiB\"\nbatch_size = \"16KiB\""))
				agenttest.WaitFor(t, "a commit", func() bool { return r.edge.committed() > before })
				relay.Kill()
			}
			agenttest.Output(t, "", "run", "--once", "-f", r.pipeline(dir, channel, session, ""))
			t.Log("repeats:", r.audit())
			r.edge.expectCommitted(int64(len(r.written)))
		})
	}
}

func TestTwoRelaysShareAGroupAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r := newRoute(t, newSite(t, relayPartitions))
	var relays []*agenttest.Agent
	for members := 1; members <= 2; members++ {
		relays = append(relays, agenttest.Start(t, r.pipeline(t.TempDir(), "memory", "", "")))
		r.write(2000)
		r.edge.awaitMembers(members)
	}
	r.write(2000)
	r.edge.awaitCommitted(6000)
	for _, relay := range relays {
		r.write(2000)
		relay.Stop()
		if log := relay.Stderr(); !strings.Contains(log, "partitions=2") || !strings.Contains(log, "delivered_events=") {
			t.Errorf("a relay did not get its half:\n%s", log)
		}
	}
	agenttest.Output(t, "", "run", "--once", "-f", r.pipeline(t.TempDir(), "memory", "", ""))
	if repeats := r.audit(); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
}

func TestARelayOutlivesItsCoordinator(t *testing.T) {
	t.Parallel()
	cluster := agenttest.StartCluster(t, 3, quickBroker)
	edge := site{t, cluster.Addrs()}
	edge.create(topic, relayPartitions)
	r := newRoute(t, edge)
	relay := agenttest.Start(t, r.pipeline(t.TempDir(), "memory", "", ""))
	for range 2 {
		r.write(2000)
		edge.awaitCommitted(int64(len(r.written)))
		cluster.AwaitInSync()
		r.write(2000)
		coordinator := cluster.Leader("__consumer_offsets", 0)
		coordinator.Kill()
		r.write(2000)
		edge.awaitCommitted(int64(len(r.written)))
		cluster.Start()
	}
	relay.Stop()
	if repeats := r.audit(); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
}
