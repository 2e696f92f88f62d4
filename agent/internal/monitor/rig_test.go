package monitor

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/live"
)

// pipeline shows a fixed snapshot, and a real broker if it has one.
type pipeline struct {
	live.Pipeline
	snapshot live.Snapshot
	broker   *broker.Broker
}

func running(blocks ...live.Block) *pipeline {
	return &pipeline{snapshot: live.Snapshot{Started: time.Unix(1700000000, 0), Phase: live.Running, Blocks: blocks}}
}

func (p *pipeline) withBroker(t *testing.T, config broker.Config) *pipeline {
	config.DataDir, config.Listen, config.Logger = t.TempDir(), "127.0.0.1:0", slog.New(slog.DiscardHandler)
	if config.MinFreeSpace == nil {
		config.MinFreeSpace = new(int64(0))
	}
	config.Properties = map[string]string{"offsets.topic.num.partitions": "3"}
	b, err := broker.Start(config)
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	p.broker, p.snapshot.OpenBroker, p.snapshot.Broker = b, b, b.Addr()
	return p
}

func (p *pipeline) Snapshot() live.Snapshot { return p.snapshot }

func (p *pipeline) DialBroker(ctx context.Context, addr string) (net.Conn, error) {
	return p.broker.Dial(ctx, addr)
}

func (p *pipeline) subject() Subject {
	return Subject{
		Pipeline: p, Viewer: brokerview.New(p),
		Console: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the console") }),
	}
}

type rig struct {
	*Server
	t      *testing.T
	client *http.Client
	url    string

	mu  sync.Mutex
	log strings.Builder
}

func serve(t *testing.T, config Config, p *pipeline) *rig {
	r := listen(t, config)
	r.Serve(p.subject())
	return r
}

func listen(t *testing.T, config Config) *rig {
	r := &rig{t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	config.Listen, config.Version, config.Log = "127.0.0.1:0", "v1.2.3", slog.New(slog.NewTextHandler(r, nil))
	server, err := Listen(config)
	must(t, err)
	t.Cleanup(server.Close)
	r.Server, r.url = server, "http://"+server.Addr()
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r *rig) get(path string, edits ...func(*http.Request)) reply {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.url+path, nil)
	must(r.t, err)
	for _, edit := range edits {
		edit(request)
	}
	response, err := r.client.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(r.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func as(name, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(name, password) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
