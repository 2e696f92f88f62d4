package kafka_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/kafka"
)

const topic = "logs"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shipper is a running sink, with a memory channel before it and a cluster behind it.
type shipper struct {
	component.Channel
	*cluster
	status   *component.Status
	draining chan struct{}
	stop     func()

	lettersMu sync.Mutex
	letters   []string // bodies
	reasons   []string
}

func start(c *cluster, settings string) *shipper {
	t := c.t
	env := componenttest.Env(t)
	channel, err := componenttest.Channel(t, memory.Type(), `max_size = "1GiB"`).Open(env)
	must(t, err)
	s := &shipper{Channel: channel, cluster: c, status: env.Status, draining: make(chan struct{})}
	env.DeadLetters = letterBox{s}
	settings += fmt.Sprintf("\nbrokers = [%q]\ntopic = %q", c.nodes[0].Addr(), topic)
	sink, err := componenttest.Sink(t, kafka.Type(), settings).Open(env)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- sink.Run(ctx, s) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-result)
	})
	t.Cleanup(s.stop)
	return s
}

func (s *shipper) Draining() <-chan struct{} { return s.draining }

type letterBox struct{ *shipper }

func (box letterBox) Put(_ context.Context, b *event.Batch, reason string) error {
	box.lettersMu.Lock()
	defer box.lettersMu.Unlock()
	box.letters, box.reasons = append(box.letters, string(b.Body(0))), append(box.reasons, reason)
	return nil
}

func (box letterBox) PutKeyed(ctx context.Context, _ string, b *event.Batch, reason string) error {
	return box.Put(ctx, b, reason)
}

func (s *shipper) putBatch(b *event.Batch) {
	defer b.Release()
	must(s.t, s.Put(componenttest.Context(s.t), b, func() {}))
}

func (s *shipper) put(lines ...string) {
	for some := range slices.Chunk(lines, 37) {
		s.putBatch(componenttest.Batch(some...))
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
