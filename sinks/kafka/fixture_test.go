package kafka_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/testrig"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/kafka"
)

const topic = "logs"

func TestMain(m *testing.M) {
	// These tests mostly wait out back-offs, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shipper is a running sink, with a channel before it and a cluster behind it. The channel is in memory, unless
// the sink sends exactly once.
type shipper struct {
	component.Channel
	*cluster
	dir       string
	settings  string
	sink      component.Sink
	status    *component.Status
	draining  chan struct{}
	stop      func()
	abandoned bool       // it stands for a process that has died, so how it ends is no matter
	ended     chan error // gets what Open or Run returned

	lettersMu sync.Mutex
	letters   []string // bodies
	reasons   []string
	keys      []string
}

func start(c *cluster, settings string) *shipper { return startIn(c, c.t.TempDir(), settings) }

func startIn(c *cluster, dir, settings string) *shipper {
	t := c.t
	env, channelEnv, channelType := componenttest.Env(t), componenttest.Env(t), memory.Type()
	env.StateDir, channelEnv.StateDir = filepath.Join(dir, "sink"), filepath.Join(dir, "channel")
	if channelEnv.ExactlyOnce = strings.Contains(settings, "exactly_once"); channelEnv.ExactlyOnce {
		channelType = wal.Type()
	}
	channel, err := componenttest.Channel(t, channelType, `max_size = "256MiB"`).Open(channelEnv)
	must(t, err)
	t.Cleanup(func() { _ = channel.Close() })
	s := &shipper{Channel: channel, cluster: c, dir: dir, settings: settings, status: env.Status, draining: make(chan struct{}), ended: make(chan error, 1)}
	env.DeadLetters = letterBox{s}
	env.Journal, _ = channel.(component.Journal)
	if settings += fmt.Sprintf("\nbrokers = [%q]", c.nodes[0].Addr()); !strings.Contains("\n"+settings, "\ntopic =") {
		settings += fmt.Sprintf("\ntopic = %q", topic)
	}
	if s.sink, err = componenttest.Sink(t, kafka.Type(), settings).Open(env); err != nil {
		s.ended <- err
	} else {
		s.run()
	}
	return s
}

func (s *shipper) run() {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.ended <- s.sink.Run(ctx, s) })
	s.stop = func() {
		cancel()
		if running.Wait(); len(s.ended) > 0 && !s.abandoned {
			must(s.t, <-s.ended)
		}
	}
	s.t.Cleanup(s.stop)
}

// copy starts another sink on a copy of the files as they are now. If this one goes no further, that is a crash.
func (s *shipper) copy(settings string) *shipper {
	return startIn(s.cluster, s.snapshot(), cmp.Or(settings, s.settings))
}

func (s *shipper) snapshot() string {
	for {
		// A file that is renamed or deleted meanwhile means another try.
		if dir := s.t.TempDir(); os.CopyFS(dir, os.DirFS(s.dir)) == nil {
			return dir
		}
	}
}

func (s *shipper) Draining() <-chan struct{} { return s.draining }

type letterBox struct{ *shipper }

func (box letterBox) Put(ctx context.Context, b *event.Batch, reason string) error {
	return box.PutKeyed(ctx, "", b, reason)
}

func (box letterBox) PutKeyed(_ context.Context, key string, b *event.Batch, reason string) error {
	box.lettersMu.Lock()
	defer box.lettersMu.Unlock()
	if key != "" && slices.Contains(box.keys, key) {
		return nil
	}
	box.keys = append(box.keys, key)
	for i := range b.Len() {
		box.letters, box.reasons = append(box.letters, string(b.Body(i))), append(box.reasons, reason)
	}
	return nil
}

func (s *shipper) putBatch(b *event.Batch) {
	defer b.Release()
	must(s.t, s.Put(componenttest.Context(s.t), b, func() {}))
}

func (s *shipper) put(lines ...string) {
	for some := range slices.Chunk(lines, 37) {
		b := event.New("") // a stream would have each batch's ranges taken for repeats
		b.SetHeader(event.Header{Name: "basename", Value: "app.log"})
		for _, line := range some {
			b.Append([]byte(line), time.Now(), event.Range{})
		}
		s.putBatch(b)
	}
}

func (s *shipper) drain() {
	s.t.Helper()
	if err := s.Drain(componenttest.Context(s.t)); err != nil {
		s.t.Fatalf("not drained; troubles: %v", s.status.Troubles())
	}
}

func (s *shipper) stored() []agenttest.Records {
	s.t.Helper()
	s.drain()
	return agenttest.ReadTopic(s.t, s.backendAddr(), topic)
}

// expect checks that the topic holds each of the sorted lines once, in order within each partition.
func (s *shipper) expect(want []string) {
	s.t.Helper()
	s.drain()
	var got []string
	// Below acks=all, records become visible a moment after they are acknowledged.
	for id, records := range agenttest.AwaitRecords(s.t, s.backendAddr(), topic, len(want)) {
		if !slices.IsSorted(records.Values()) {
			s.t.Errorf("partition %d is out of order", id)
		}
		got = append(got, records.Values()...)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Errorf("the topic holds %d records, %d of them distinct; want %d", len(got), len(slices.Compact(got)), len(want))
	}
}

// committed returns what a read_committed consumer gets of a topic, which must be in order within each partition.
func (s *shipper) committed(name string) (lines []string) {
	s.t.Helper()
	last := map[int32]string{}
	s.eachCommitted(name, func(value string, _ []byte, partition int32) {
		if value < last[partition] {
			s.t.Fatalf("partition %d of %s is out of order at %.10s", partition, name, value)
		}
		lines, last[partition] = append(lines, value), value
	})
	return slices.Sorted(slices.Values(lines))
}

// expectIn is expect for any topic and delivery. It does not wait for events that are kept on disk.
func (s *shipper) expectIn(name string, want []string) {
	s.t.Helper()
	s.drain()
	if got := s.committed(name); !slices.Equal(got, want) {
		s.t.Errorf("%s holds %d records, %d of them distinct; want %d", name, len(got), len(slices.Compact(got)), len(want))
	}
}

func (s *shipper) awaitTrouble(words string) {
	s.t.Helper()
	agenttest.WaitFor(s.t, "a trouble that says "+words, func() bool { return strings.Contains(fmt.Sprint(s.status.Troubles()), words) })
}

// numbered returns lines that sort in the order of their numbers.
func numbered(count, bytes int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("%06d %s", i, strings.Repeat("x", bytes-7)))
	}
	return lines
}

func (s *shipper) eachCommitted(name string, visit func(value string, key []byte, partition int32)) {
	s.t.Helper()
	must(s.t, testrig.ReadCommitted(componenttest.Context(s.t), s.backendAddr(), name, func(r *kgo.Record) { visit(string(r.Value), r.Key, r.Partition) }))
}
