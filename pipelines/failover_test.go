package pipelines_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
)

// outages plays a source that emits a batch each second, and sinks with one-letter names that are down
// for some of those seconds.
type outages struct {
	seconds int
	down    map[string][2]int
	began   time.Time

	mu        sync.Mutex
	ackedBy   []string // by batch
	latest    time.Duration
	committed int
}

func (o *outages) Close() error { return nil }

func (o *outages) Run(ctx context.Context, out component.Emitter) error {
	for second := range o.seconds {
		if err := out.Emit(ctx, componenttest.Batch(strconv.Itoa(second)), func() { o.committed++ }); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}
	return nil
}

// send takes all that it can get, as a sink with requests in flight does, and retries while it is down.
func (o *outages) send(ctx context.Context, env component.Env, in component.Intake) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	for {
		d, err := in.Take(ctx)
		if err != nil {
			return nil
		}
		sending.Go(func() {
			for now := time.Since(o.began); ctx.Err() == nil; now = time.Since(o.began) {
				down := int(now.Seconds()) >= o.down[env.Name][0] && int(now.Seconds()) < o.down[env.Name][1]
				if env.Status.SetFailing(down); !down {
					o.ack(d, env.Name, now)
					return
				}
				time.Sleep(100 * time.Millisecond)
			}
			d.Return()
		})
	}
}

func (o *outages) ack(d component.Delivery, by string, now time.Duration) {
	second, _ := strconv.Atoi(string(d.Batch().Body(0)))
	o.mu.Lock()
	o.ackedBy[second] += by
	o.latest = max(o.latest, now-time.Duration(second)*time.Second)
	o.mu.Unlock()
	d.Ack()
}

// run returns which sink delivered each batch.
func (o *outages) run(t *testing.T, priorities ...int) (ackedBy string) {
	text := "source \"script\" \"in\" { channels = [channel.c] }\nchannel \"memory\" \"c\" {}\n"
	for i, priority := range priorities {
		text += "sink \"script\" \"" + "abc"[i:i+1] + "\" {\nchannel = channel.c\npriority = " + strconv.Itoa(priority) + "\n}\n"
	}
	path := filepath.Join(t.TempDir(), "pipeline.hcl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	pipeline, report := pipelines.Load([]string{path}, pipelines.Components{
		Sources:  typeOf(func(component.Env) component.Source { return o }),
		Channels: []component.Type[component.Channel]{memory.Type()},
		Sinks: typeOf(func(env component.Env) component.Sink {
			return scriptedSink(func(ctx context.Context, in component.Intake) error { return o.send(ctx, env, in) })
		}),
	})
	if pipeline == nil {
		t.Fatal(report)
	}
	o.ackedBy = make([]string, o.seconds)
	synctest.Test(t, func(t *testing.T) {
		o.began = time.Now()
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		if err := pipeline.Run(t.Context(), pipelines.Options{Once: true, Timeout: time.Hour, Log: log}); err != nil {
			t.Fatal(err)
		}
	})
	for second, by := range o.ackedBy {
		if len(by) != 1 || o.committed != o.seconds {
			t.Fatalf("batch %d was delivered by %q, and %d were committed", second, by, o.committed)
		}
	}
	return strings.Join(o.ackedBy, "")
}

func TestSinksOfOnePriorityTakeTurnsAndALowerOneWaits(t *testing.T) {
	got := (&outages{seconds: 40}).run(t, 1, 1, 0)
	if !strings.Contains(got, strings.Repeat("ab", 18)) || strings.Contains(got, "c") {
		t.Errorf("delivered by %s", got)
	}
}

func TestTheBackupTakesOverAndHandsBack(t *testing.T) {
	o := &outages{seconds: 100, down: map[string][2]int{"a": {10, 60}}}
	got := o.run(t, 1, 0)
	if !strings.HasPrefix(got, strings.Repeat("a", 10)+strings.Repeat("b", 50)) || !strings.HasSuffix(got, strings.Repeat("a", 24)) {
		t.Errorf("delivered by %s", got)
	}
	if o.latest < 5*time.Second || o.latest > 6*time.Second {
		t.Errorf("the slowest batch took %v, with failover_after at 5s", o.latest)
	}
}

func TestAShortFailureIsNoFailover(t *testing.T) {
	if got := (&outages{seconds: 20, down: map[string][2]int{"a": {5, 9}}}).run(t, 1, 0); strings.Contains(got, "b") {
		t.Errorf("delivered by %s", got)
	}
}

func TestAFailingSinkLeavesItsShareToItsPeer(t *testing.T) {
	got := (&outages{seconds: 100, down: map[string][2]int{"a": {0, 50}}}).run(t, 0, 0, -1)
	if !strings.HasPrefix(got, strings.Repeat("b", 50)) || !strings.Contains(got[50:], strings.Repeat("ab", 10)) || strings.Contains(got, "c") {
		t.Errorf("delivered by %s", got)
	}
}

func TestWhenAllHaveFailedTheFirstToRecoverDelivers(t *testing.T) {
	o := &outages{seconds: 5, down: map[string][2]int{"a": {0, 1000}, "b": {0, 1000}, "c": {0, 100}}}
	if got := o.run(t, 2, 1, 0); got != "ccccc" || o.latest > 116*time.Second {
		t.Errorf("delivered by %s, after %v", got, o.latest)
	}
}
