package pipelines_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/interceptors/filter"
	"github.com/millrace/millrace/interceptors/headers"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

func (w *world) components() pipelines.Components {
	return pipelines.Components{
		Sources: []component.Type[component.Source]{
			{Name: "file", Settings: func() component.Opener[component.Source] { return &fileSettings{common: common{w: w}} }},
			{Name: "port", Settings: func() component.Opener[component.Source] { return &portSettings{common: common{w: w}} }},
		},
		Interceptors: []component.Type[component.Interceptor]{filter.Type(), headers.Type()},
		Channels:     []component.Type[component.Channel]{memory.Type(), wal.Type()},
		Sinks: []component.Type[component.Sink]{
			{Name: "fake", Settings: func() component.Opener[component.Sink] { return &sinkSettings{common: common{w: w}} }},
		},
		Broker:  func() component.Opener[pipelines.Broker] { return &brokerSettings{common{w: w}} },
		Monitor: func() component.Opener[pipelines.Monitor] { return &monitorSettings{common{w: w}} },
	}
}

// common is what every fake block has: a port to bind, and a setting that means nothing.
type common struct {
	w       *world
	Listen  string         `hcl:"listen"`
	Version component.Size `hcl:"version"`
}

func (c *common) Check(checker component.Checker) {
	if c.Listen != "" {
		checker.Claim("listen", "the port "+c.Listen)
	}
}

// binding is an open fake.
type binding struct {
	*world
	name, port string
}

func (c *common) bind(name string) (b binding, err error) {
	c.w.with(func() {
		if c.w.bound[c.Listen] {
			err = errors.New("address already in use")
			return
		}
		c.w.bound[c.Listen], c.w.story = c.Listen != "", append(c.w.story, "open "+name)
	})
	return binding{c.w, name, c.Listen}, err
}

func (b binding) Close() error {
	b.with(func() { b.bound[b.port], b.story = false, append(b.story, "close "+b.name) })
	return nil
}

func lineOf(source, stream string, n int) *event.Batch {
	b := event.New(stream)
	b.Append(fmt.Appendf(nil, "%-*s", lineBytes, fmt.Sprintf("%s-%d", source, n)), time.Now(), event.Range{Begin: int64(n), End: int64(n + 1)})
	return b
}

func (b binding) has(n int) (has bool) {
	b.with(func() { has = n < b.written[b.name] })
	return has
}

type fileSettings struct{ common }

func (*fileSettings) RepeatsExactly() {}

type fileSource struct {
	binding
	committed int
	closed    bool
}

func (s *fileSettings) Open(env component.Env) (component.Source, error) {
	b, err := s.bind(env.Name)
	src := &fileSource{binding: b}
	b.with(func() { src.committed = b.cursors[env.Name] })
	return src, err
}

func (s *fileSource) Run(ctx context.Context, out component.Emitter) error {
	for next := s.committed; ctx.Err() == nil; {
		if !s.has(next) {
			time.Sleep(tick)
			continue
		}
		n := next
		next++
		_ = out.Emit(ctx, lineOf(s.name, s.name, n), func() {
			s.with(func() {
				if s.closed || s.committed != n {
					s.t.Errorf("line %d was committed after %d, and closed is %t", n, s.committed-1, s.closed)
				}
				s.committed++
			})
		})
	}
	return nil
}

func (s *fileSource) Files() (files []optional.FileProgress) {
	s.with(func() {
		files = append(files, optional.FileProgress{Path: s.name, Written: int64(s.written[s.name]), Acknowledged: int64(s.committed)})
		files[0].State = s.fileState
	})
	return files
}

func (s *fileSource) Close() error {
	s.with(func() { s.closed, s.cursors[s.name] = true, s.committed })
	return s.binding.Close()
}

type portSettings struct {
	common
	Pairs bool `hcl:"pairs"` // each line shares its batch with a junk line
}

func (*portSettings) CannotReplay() {}

type portSource struct {
	binding
	pairs bool
}

func (s *portSettings) Open(env component.Env) (component.Source, error) {
	b, err := s.bind(env.Name)
	return portSource{b, s.Pairs}, err
}

// Run still emits what has arrived when it is stopped, but for four seconds at most.
func (s portSource) Run(ctx context.Context, out component.Emitter) error {
	grace, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(4*time.Second, cancel) })()
	for {
		var n int
		if s.with(func() { n = s.cursors[s.name] }); s.has(n) {
			s.with(func() { s.cursors[s.name]++ })
			b := lineOf(s.name, "", n)
			if s.pairs {
				b.Append(make([]byte, lineBytes), time.Now(), event.Range{})
			}
			_ = out.Emit(grace, b, func() {})
		} else if ctx.Err() != nil {
			return nil
		} else {
			time.Sleep(tick)
		}
	}
}

type sinkSettings struct {
	common
	To    string         `hcl:"to"`
	Delay time.Duration  `hcl:"delay"` // between delivering and learning of it
	Key   component.Text `hcl:"key"`
	Exact bool           `hcl:"exact"`
}

func (s *sinkSettings) ExactlyOnce() bool { return s.Exact }

func (s *sinkSettings) Open(env component.Env) (component.Sink, error) {
	_, err := s.bind(env.Name)
	return scriptedSink(func(ctx context.Context, in component.Intake) error {
		var unreachable bool
		if s.w.with(func() { unreachable = s.w.unreachable }); unreachable {
			env.Status.SetFailing(true)
			<-ctx.Done()
		}
		for ctx.Err() == nil {
			d, err := in.Take(ctx)
			if err != nil {
				break
			}
			if s.deliver(ctx, env, d.Batch()) {
				env.Status.Count("delivered_events", 1)
				d.Ack()
			} else {
				d.Return()
			}
		}
		return nil
	}), err
}

func (s *sinkSettings) deliver(ctx context.Context, env component.Env, b *event.Batch) bool {
	for w := s.w; ctx.Err() == nil; time.Sleep(10 * tick) {
		var err error
		var silence time.Duration
		w.with(func() {
			if w.down[s.To] {
				silence, err = w.silence, errors.New(s.To+" is down")
			} else {
				w.delivered[s.To] = append(w.delivered[s.To], strings.TrimSpace(string(b.Body(0))))
			}
		})
		time.Sleep(silence)
		env.Status.Report("sending", err)
		if env.Status.SetFailing(err != nil); err == nil {
			time.Sleep(s.Delay)
			return s.Delay == 0 || ctx.Err() == nil
		}
	}
	return false
}

type brokerSettings struct{ common }

type fakeBroker struct{ binding }

func (s *brokerSettings) Open(component.Env) (pipelines.Broker, error) {
	b, err := s.bind("broker")
	if got := b.Snapshot(); got.Phase != live.Starting || got.Broker != "" || got.Blocks[len(got.Blocks)-1].ID() != "broker" {
		b.t.Errorf("while the broker opens, the snapshot is %+v", got)
	}
	return fakeBroker{b}, err
}

func (fakeBroker) Addr() string         { return "bundled:9092" }
func (fakeBroker) ReservedBytes() int64 { return 0 }
func (fakeBroker) Failed() <-chan error { return nil }

func (fakeBroker) Dial(_ context.Context, addr string) (net.Conn, error) {
	return nil, errors.New("dialled " + addr)
}

type monitorSettings struct{ common }

type fakeMonitor struct{ binding }

func (s *monitorSettings) Open(component.Env) (pipelines.Monitor, error) {
	b, err := s.bind("monitor")
	return fakeMonitor{b}, err
}

func (m fakeMonitor) Watch(live.Pipeline) { m.tell("monitor watches") }
