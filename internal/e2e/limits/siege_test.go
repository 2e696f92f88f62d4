//go:build linux

package limits

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
)

const (
	memoryCap   = 512 * mib
	bulkTopic   = "bulk"
	bulkBatches = 64
	goodTopic   = "good"
)

// The broker has its default settings, and is not told of the cap: its peak must stay below that by itself.
func TestABrokerUnderSiegeServesAGoodClientWithin512MiB(t *testing.T) {
	addr := agenttest.FreeAddr(t)
	agent := agenttest.Start(t, agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf("broker {\n listen = %q\n min_free_space = \"1MiB\"\n}", addr)))
	agent.AwaitListener(addr)
	agenttest.CreateTopic(t, addr, bulkTopic, 1, 1, nil)
	agenttest.CreateTopic(t, addr, goodTopic, 1, 1, nil)
	plain := newClient(t, addr, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConsumeTopics(goodTopic))
	packing := newClient(t, addr, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range bulkBatches {
		must(t, plain.ProduceSync(t.Context(), &kgo.Record{Topic: bulkTopic, Value: make([]byte, 900_000)}).FirstErr())
	}

	// These get a head start, since among the others they may wait for memory to the end, and never take a buffer.
	large, unansweredLarge := largePests(t)
	stopLarge := besiege(t, addr, large)
	agenttest.WaitFor(t, "an answer to each large request", func() bool { return unansweredLarge.Load() == 0 })
	all, unansweredBombs := pests(t)
	stop := besiege(t, addr, all)
	var offset int64
	var longest time.Duration
	random := rand.NewChaCha8([32]byte{})
	for round, began := 0, time.Now(); round < leastRounds || time.Since(began) < siegeTime; round++ {
		for _, size := range []int{100, 50_000, 900_000} {
			value, sentAt := make([]byte, size), time.Now()
			_, _ = random.Read(value[:size/2])
			roundTrip(t, []*kgo.Client{plain, packing}[round%2], plain, value, offset)
			offset, longest = offset+1, max(longest, time.Since(sentAt))
		}
	}
	agenttest.WaitFor(t, "an answer to each bomb", func() bool { return unansweredBombs.Load() == 0 })
	stop()
	stopLarge()
	roundTrip(t, plain, plain, make([]byte, 900_000), offset)

	peak := peakMemory(t, agent.PID())
	t.Logf("peak memory: %d MiB; %d records went round, the slowest in %s", peak/mib, offset, longest.Round(time.Millisecond))
	if peak >= memoryCap {
		t.Errorf("the broker took %d MiB", peak/mib)
	}
	agent.Stop()
}

func newClient(t *testing.T, addr string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation())...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func roundTrip(t *testing.T, producer, consumer *kgo.Client, value []byte, offset int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), agenttest.Patience)
	defer cancel()
	must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: goodTopic, Value: value}).FirstErr())
	fetches := consumer.PollFetches(ctx)
	must(t, fetches.Err())
	if got := fetches.Records(); len(got) != 1 || got[0].Offset != offset || !bytes.Equal(got[0].Value, value) {
		t.Fatalf("record %d came back as %d others", offset, len(got))
	}
}

// besiege returns once every pest has connected. They go on until stop, or the test's end.
func besiege(t *testing.T, addr string, all []pest) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var waiting atomic.Int32
	for _, p := range all {
		waiting.Add(int32(p.count))
		for range p.count {
			connected := sync.OnceFunc(func() { waiting.Add(-1) })
			running.Go(func() {
				for again := true; again; again = pause(ctx, 500*time.Millisecond) {
					conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
					if err != nil {
						continue
					}
					connected()
					hangUp := func() { _ = conn.Close() }
					unwatch := context.AfterFunc(ctx, hangUp)
					p.act(ctx, conn)
					unwatch()
					hangUp()
				}
			})
		}
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	agenttest.WaitFor(t, "the pests to connect", func() bool { return waiting.Load() == 0 })
	return stop
}

func peakMemory(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kib << 10
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
