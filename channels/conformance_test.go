// Package channels_test holds every channel to the contract of component.Channel.
package channels_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	component.Channel
	t        *testing.T
	typeName string
	safe     atomic.Int64
}

// eachChannel runs a test in a bubble, where time passes only once every goroutine is stuck. So a
// timeout there means that a call would never have returned.
func eachChannel(t *testing.T, test func(*testing.T, *fixture)) {
	for _, channelType := range []component.Type[component.Channel]{memory.Type(), wal.Type()} {
		t.Run(channelType.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, err := componenttest.Channel(t, channelType, `max_size = "1MiB"`).Open(componenttest.Env(t))
				if err != nil {
					t.Fatal(err)
				}
				test(t, &fixture{Channel: c, t: t, typeName: channelType.Name})
				if err := c.Close(); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func (f *fixture) returns(call func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Hour)
	defer cancel()
	return call(ctx) == nil
}

func (f *fixture) put(lines ...string) bool {
	b := componenttest.Batch(lines...)
	defer b.Release()
	return f.returns(func(ctx context.Context) error { return f.Put(ctx, b, func() { f.safe.Add(1) }) })
}

func (f *fixture) take() (d component.Delivery) {
	f.returns(func(ctx context.Context) (err error) {
		d, err = f.Take(ctx)
		return err
	})
	return d
}

func (f *fixture) expect(first string) component.Delivery {
	f.t.Helper()
	d := f.take()
	if d == nil || string(d.Batch().Body(0)) != first {
		f.t.Fatalf("did not get %.20q", first)
	}
	return d
}

func TestBatchArrivesWithItsHeadersAndPositions(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		f.put("one", "", "三")
		b := f.expect("one").Batch()
		name, _ := b.Header(2, "basename")
		if b.Len() != 3 || b.Stream() != "app" || string(b.Body(2)) != "三" || name != "app.log" || b.Range(2).End != 9 {
			t.Errorf("got %d events of %q, the last %q from %q at %v", b.Len(), b.Stream(), b.Body(2), name, b.Range(2))
		}
		if f.take() != nil {
			t.Error("one batch was handed out twice")
		}
	})
}

func TestMemoryIsSafeAtTheAckAndWALBefore(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		f.put("one")
		f.expect("one").Return()
		d := f.expect("one")
		synctest.Wait()
		if got, want := f.safe.Load(), map[string]int64{"memory": 0, "wal": 1}[f.typeName]; got != want {
			t.Errorf("before the ack, safe was called %d times", got)
		}
		d.Ack()
		if got := f.safe.Load(); got != 1 {
			t.Errorf("after the ack, safe was called %d times", got)
		}
	})
}

func TestReturnedBatchesComeBackOldestFirst(t *testing.T) {
	eachChannel(t, func(_ *testing.T, f *fixture) {
		for _, line := range []string{"1", "2", "3", "4"} {
			f.put(line)
		}
		first, second, third := f.expect("1"), f.expect("2"), f.expect("3")
		third.Return()
		second.Ack()
		first.Return()
		for _, line := range []string{"1", "3", "4"} {
			f.expect(line)
		}
	})
}

func TestDrainWaitsForEveryAck(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		f.put("1")
		f.put("2")
		first := f.expect("1")
		f.expect("2").Ack()
		if f.returns(f.Drain) {
			t.Error("drained with a batch unacknowledged")
		}
		first.Ack()
		if !f.returns(f.Drain) {
			t.Error("not drained")
		}
	})
}

func TestFullChannelMakesSourcesWaitUntilSinksAck(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		line := strings.Repeat("x", 100<<10)
		accepted := 0
		for accepted <= 10 && f.put(line) {
			accepted++
		}
		if accepted < 5 || accepted > 10 {
			t.Fatalf("1MiB took %d batches of 100KiB", accepted)
		}
		for range accepted {
			f.expect(line).Ack()
		}
		if !f.put(strings.Repeat("y", 3<<20)) {
			t.Error("an empty channel refused a batch larger than itself")
		}
	})
}

func TestFillIsWhatSinksHaveNotAcknowledged(t *testing.T) {
	const batchBytes = 10 << 10
	eachChannel(t, func(t *testing.T, f *fixture) {
		line := strings.Repeat("x", batchBytes)
		expectFill := func(batches int64) {
			t.Helper()
			synctest.Wait()
			used, limit := f.Channel.(optional.Gauged).Fill()
			if used < batches*batchBytes || used > batches*batchBytes*5/4 || limit != 1<<20 {
				t.Fatalf("with %d batches it holds %d bytes of %d", batches, used, limit)
			}
		}
		expectFill(0)
		for range 40 { // several of a WAL's files
			f.put(line)
		}
		for left := int64(40); left > 0; left-- {
			expectFill(left)
			d := f.expect(line)
			expectFill(left)
			d.Ack()
		}
		expectFill(0)
	})
}

func TestManySourcesAndFickleSinksDeliverEachBatchOnce(t *testing.T) {
	const sources, batches = 3, 100
	eachChannel(t, func(t *testing.T, f *fixture) {
		var group sync.WaitGroup
		var acked sync.Map
		for n := range sources {
			group.Go(func() {
				for i := range batches {
					f.put(fmt.Sprint(n, "/", i), strings.Repeat("x", 20<<10))
				}
			})
			group.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(n)))
				for d := f.take(); d != nil; d = f.take() {
					if random.IntN(3) == 0 {
						d.Return()
						continue
					}
					if _, again := acked.LoadOrStore(string(d.Batch().Body(0)), true); again {
						t.Errorf("%s came twice", d.Batch().Body(0))
					}
					d.Ack()
				}
			})
		}
		group.Wait()
		count := 0
		for range acked.Range {
			count++
		}
		if count != sources*batches || f.safe.Load() != sources*batches || !f.returns(f.Drain) {
			t.Errorf("%d acknowledged and %d safe, of %d", count, f.safe.Load(), sources*batches)
		}
	})
}
