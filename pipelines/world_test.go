package pipelines_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines"
)

const (
	lineBytes = 8 << 10
	tick      = 10 * time.Millisecond
)

// world is what lies around a running pipeline with real channels, in a bubble. Its lines are numbered, and each is
// a batch. A "file" source can read them again; a "port" source can't. A sink delivers to the place that it names.
type world struct {
	live.Pipeline
	t       *testing.T
	dir     string
	reloads chan struct{}
	stop    context.CancelFunc
	ended   chan error
	log     strings.Builder

	mu          sync.Mutex
	written     map[string]int // by source, as cursors are
	cursors     map[string]int
	fileState   string
	unreachable bool          // a sink that starts fails before it takes anything
	silence     time.Duration // before a sink learns that its place is down
	down        map[string]bool
	delivered   map[string][]string
	bound       map[string]bool
	story       []string
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, dir: t.TempDir(), reloads: make(chan struct{}, 1), written: map[string]int{}, cursors: map[string]int{},
			down: map[string]bool{}, delivered: map[string][]string{}, bound: map[string]bool{},
		}
		defer func() {
			if w.ended != nil {
				w.finish()
			}
			if t.Failed() {
				t.Log(w.log.String())
			}
		}()
		test(w)
	})
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) Write(text []byte) (int, error) {
	w.with(func() { w.log.Write(text) })
	return len(text), nil
}

func (w *world) tell(what string) { w.with(func() { w.story = append(w.story, what) }) }

// save takes ";" for a line end.
func (w *world) save(name, text string) {
	text = strings.NewReplacer("{ ", "{\n", " }", "\n}", ";", "\n").Replace(text)
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start(text string) { w.startWith(text, pipelines.Options{}) }

func (w *world) startWith(text string, options pipelines.Options) {
	w.save("pipeline.hcl", text)
	pipeline, report := pipelines.Load([]string{w.dir}, w.components())
	if pipeline == nil {
		w.t.Fatal(report)
	}
	options.Log, options.Reload = slog.New(slog.NewTextHandler(w, nil)), w.reloads
	var hooks live.Hooks
	hooks.OnPhase = func(phase live.Phase) { w.tell(string(phase)) }
	hooks.Watch = func(p live.Pipeline) func() {
		w.Pipeline = p
		w.tell("watch")
		return func() { w.tell("unwatch") }
	}
	var ctx context.Context
	ctx, w.stop = context.WithCancel(context.Background())
	w.ended = make(chan error, 1)
	go func() { w.ended <- pipeline.Run(live.WithHooks(ctx, hooks), options) }()
	w.pass(time.Second)
}

func (w *world) finish() {
	w.stop()
	if err := <-w.ended; err != nil {
		w.t.Errorf("the run ended with: %v", err)
	}
	w.ended = nil
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// reload returns why it was refused, if it was.
func (w *world) reload(text string) (refusal string) {
	w.save("pipeline.hcl", text)
	w.with(func() { w.story = nil })
	w.reloads <- struct{}{}
	for w.pass(tick); w.Snapshot().Phase == live.Reloading; {
		w.pass(tick)
	}
	return w.Snapshot().LastReload.Error
}

// expectReload demands that the reload is applied, and opens just these components.
func (w *world) expectReload(text string, opens ...string) {
	w.t.Helper()
	if refusal := w.reload(text); refusal != "" {
		w.t.Fatalf("refused: %s", refusal)
	}
	w.expectOpened(opens...)
}

func (w *world) expectRefusal(text, reason string, opens ...string) {
	w.t.Helper()
	if refusal := w.reload(text); !strings.Contains(refusal, reason) {
		w.t.Fatalf("the refusal is %q, want %q", refusal, reason)
	}
	w.expectOpened(opens...)
}

func (w *world) expectOpened(want ...string) {
	w.t.Helper()
	var got []string
	w.with(func() {
		for _, what := range w.story {
			if name, is := strings.CutPrefix(what, "open "); is {
				got = append(got, name)
			}
		}
	})
	if !slices.Equal(got, want) {
		w.t.Errorf("opened %v, want %v", got, want)
	}
}

func (w *world) write(source string, lines int) {
	w.with(func() { w.written[source] += lines })
	w.pass(time.Second)
}

func (w *world) setDown(place string, down bool) { w.with(func() { w.down[place] = down }) }

func (w *world) block(id string) live.Block {
	blocks := w.Snapshot().Blocks
	i := slices.IndexFunc(blocks, func(b live.Block) bool { return b.ID() == id })
	if i < 0 {
		w.t.Fatalf("there is no %s", id)
	}
	return blocks[i]
}

// arrivals returns the numbers of a source's lines at the places, once all has come to rest.
func (w *world) arrivals(source string, places ...string) (numbers []int) {
	w.pass(30 * time.Second)
	w.with(func() {
		for _, place := range places {
			for _, line := range w.delivered[place] {
				if text, is := strings.CutPrefix(line, source+"-"); is {
					n, _ := strconv.Atoi(text)
					numbers = append(numbers, n)
				}
			}
		}
	})
	return numbers
}

func (w *world) expectEachOnceInOrder(source string, places ...string) {
	w.t.Helper()
	if got := w.arrivals(source, places...); !slices.Equal(got, upTo(w.written[source])) || got == nil {
		w.t.Errorf("of %d lines of %s, these arrived: %v", w.written[source], source, got)
	}
}

func (w *world) expectNoneLost(source string, places ...string) {
	w.t.Helper()
	got := slices.Compact(slices.Sorted(slices.Values(w.arrivals(source, places...))))
	if !slices.Equal(got, upTo(w.written[source])) || got == nil {
		w.t.Errorf("of %d lines of %s, these arrived: %v", w.written[source], source, got)
	}
}

func (w *world) expectLog(text string) {
	w.t.Helper()
	w.with(func() {
		if !strings.Contains(w.log.String(), text) {
			w.t.Errorf("the log lacks %q", text)
		}
	})
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}
