package pipelines

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/interceptors/filter"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/stdout"
	"github.com/millrace/millrace/sources/syslog"
)

const routed = `
source "syslog" "in" {
  listen = "127.0.0.1:5514"
  intercept "filter" { keep = event.body == "x" ? tonumber(event.body) > 0 : event.body != "drop" }
  route {
    when     = event.body == "y" ? tonumber(event.body) > 0 : startswith(event.body, "a")
    channels = [channel.b, channel.a]
  }
  route {
    when     = endswith(event.body, "b")
    channels = [channel.b]
  }
  channels = [channel.c]
}
channel "memory" "a" {}
channel "memory" "b" {}
channel "memory" "c" {}
sink "stdout" "a" { channel = channel.a }
sink "stdout" "b" { channel = channel.b }
sink "stdout" "c" { channel = channel.c }
`

// bin notes the events that a channel or the dead-letter store gets.
type bin struct {
	component.Channel
	events []string
	unsafe []func()
}

func describeEvent(b *event.Batch, i int) string {
	return fmt.Sprint(b.Stream(), b.Range(i), string(b.Body(i)))
}

func (c *bin) Put(_ context.Context, b *event.Batch, safe func()) error {
	for i := range b.Len() {
		c.events = append(c.events, describeEvent(b, i))
	}
	c.unsafe = append(c.unsafe, safe)
	return nil
}

type letterBin struct {
	component.DeadLetters
	bin *bin
	err error
}

func (l letterBin) Put(ctx context.Context, b *event.Batch, _ string) error {
	return errors.Join(l.bin.Put(ctx, b, func() {}), l.err)
}

func loadRouted(t *testing.T) *part[component.Source] {
	path := filepath.Join(t.TempDir(), "p.hcl")
	if err := os.WriteFile(path, []byte(routed), 0o600); err != nil {
		t.Fatal(err)
	}
	p, report := Load([]string{path}, Components{
		Sources:      []component.Type[component.Source]{syslog.Type()},
		Interceptors: []component.Type[component.Interceptor]{filter.Type()},
		Channels:     []component.Type[component.Channel]{memory.Type()},
		Sinks:        []component.Type[component.Sink]{stdout.Type()},
	})
	if p == nil {
		t.Fatal(report)
	}
	return p.sources[0]
}

// emitterToBins returns the bins by their channels' names, and that of dead letters as "dead".
func emitterToBins(source *part[component.Source], storeErr error) (*emitter, map[string]*bin) {
	bins := map[string]*bin{"dead": {}}
	var channels []component.Channel
	for _, name := range source.channels {
		bins[string(name)] = new(bin)
		channels = append(channels, bins[string(name)])
	}
	e := emitterTo(channels...)
	w := e.wiring.Load()
	for i, name := range source.channels {
		w.channels[i].part = &part[component.Channel]{name: string(name)}
	}
	w.shaper, _ = source.shaping.open(component.Env{Status: e.status, DeadLetters: letterBin{bin: bins["dead"], err: storeErr}})
	return e, bins
}

func TestEventsKeepTheirPlaceOnEveryRouteAndAreCommittedOnceSafe(t *testing.T) {
	source := loadRouted(t)
	leadsTo := map[string][]string{"ab": {"a", "b"}, "b": {"b"}, "c": {"c"}, "drop": nil, "x": {"dead"}, "y": {"dead"}}
	bodies := rapid.SliceOf(rapid.SampledFrom([]string{"ab", "b", "c", "drop", "x", "y"}))
	rapid.Check(t, func(t *rapid.T) {
		e, bins := emitterToBins(source, nil)
		b, want := event.New("file"), map[string][]string{}
		for i, body := range bodies.Draw(t, "bodies") {
			b.Append([]byte(body), time.Now(), event.Range{Begin: int64(100 + i), End: int64(101 + i)})
			for _, name := range leadsTo[body] {
				want[name] = append(want[name], describeEvent(b, i))
			}
		}
		commits := 0
		if err := e.Emit(t.Context(), b, func() { commits++ }); err != nil {
			t.Fatal(err)
		}
		slices.Sort(bins["dead"].events) // there is a letter for each reason
		for name, got := range bins {
			if !slices.Equal(got.events, want[name]) {
				t.Fatalf("%s got %q, want %q", name, got.events, want[name])
			}
			for _, safe := range got.unsafe {
				if name != "dead" && commits > 0 {
					t.Fatalf("committed before it was safe in %s", name)
				}
				safe()
			}
		}
		if commits != 1 {
			t.Fatalf("committed %d times", commits)
		}
	})
}

func TestABatchWhoseLetterIsNotStoredGoesNowhere(t *testing.T) {
	e, bins := emitterToBins(loadRouted(t), context.Canceled)
	b := event.New("file")
	b.Append([]byte("x"), time.Now(), event.Range{End: 1})
	b.Append([]byte("c"), time.Now(), event.Range{Begin: 1, End: 2})
	if err := e.Emit(t.Context(), b, func() { t.Error("committed") }); err == nil || bins["c"].events != nil {
		t.Errorf("got %v, and the channel %q", err, bins["c"].events)
	}
}
