package broker_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/broker"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	// Sarama's metrics library starts one ticker for the whole process.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

// rig is a broker with one connection to it.
type rig struct {
	*conn
	broker *broker.Broker
	config broker.Config
	log    *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *logBuffer) has(text string) bool { return l.count(text) > 0 }

func (l *logBuffer) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

// newConfig takes properties as "name=value".
func newConfig(t testing.TB, properties ...string) broker.Config {
	config := broker.Config{DataDir: t.TempDir(), ID: 1, Listen: "127.0.0.1:0", MinFreeSpace: new(int64(0)), Properties: map[string]string{}}
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		config.Properties[name] = value
	}
	return config
}

func start(t testing.TB, properties ...string) *rig {
	t.Helper()
	return startWith(t, newConfig(t, properties...))
}

// launch does not wait for the broker to join.
func launch(t testing.TB, config broker.Config) *rig {
	t.Helper()
	log := new(logBuffer)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	b, err := broker.Start(config)
	must(t, err)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("broker %d:\n%s", config.ID, log.text.String())
		}
	})
	return &rig{broker: b, config: config, log: log}
}

func startWith(t testing.TB, config broker.Config) *rig {
	t.Helper()
	r := launch(t, config)
	r.conn = dial(t, r.broker.Addr())
	return r
}

func (r *rig) restart() *rig {
	r.t.Helper()
	must(r.t, r.broker.Close())
	return startWith(r.t, r.config)
}

// crashImage returns the settings of a copy of the files as kill -9 would leave them now.
func (r *rig) crashImage() broker.Config {
	r.t.Helper()
	config := r.config
	eventually(r.t, "a copy during which no file was renamed", func() bool {
		config.DataDir = r.t.TempDir()
		return os.CopyFS(config.DataDir, os.DirFS(r.config.DataDir)) == nil
	})
	return config
}

// files returns the paths in a data directory that match pattern.
func files(t testing.TB, config broker.Config, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(config.DataDir, pattern))
	must(t, err)
	return paths
}

// conn speaks the protocol by hand, so that a test chooses every field and every moment.
type conn struct {
	t testing.TB
	net.Conn
	sent, received int32
}

func dial(t testing.TB, addr string) *conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &conn{t: t, Conn: socket}
}

// send uses a null client id, as some clients do.
func (c *conn) send(req kmsg.Request) {
	c.t.Helper()
	c.sent++
	_, err := c.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, c.sent))
	must(c.t, err)
}

// receiveBody returns the next reply, which must be that to the oldest request.
func (c *conn) receiveBody(req kmsg.Request) []byte {
	c.t.Helper()
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	var header struct{ Length, CorrelationID int32 }
	must(c.t, binary.Read(c, binary.BigEndian, &header))
	c.received++
	equal(c.t, "correlation id", header.CorrelationID, c.received)
	body := make([]byte, header.Length-4)
	_, err := io.ReadFull(c, body)
	must(c.t, err)
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		return body[1:]
	}
	return body
}

// receive also checks that the reply is byte for byte what kmsg would write.
func (c *conn) receive(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	body, resp := c.receiveBody(req), req.ResponseKind()
	must(c.t, resp.ReadFrom(body))
	if again := resp.AppendTo(nil); !bytes.Equal(again, body) {
		c.t.Fatalf("%T v%d is\n%.200x, where kmsg writes\n%.200x", resp, req.GetVersion(), body, again)
	}
	return resp
}

func (c *conn) ask(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(req)
	return c.receive(req)
}

func (c *conn) expectClosed() {
	c.t.Helper()
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	if n, err := c.Read(make([]byte, 1)); n > 0 || os.IsTimeout(err) {
		c.t.Fatalf("the connection is still open: read %d bytes, %v", n, err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// expectCode takes nil for success.
func expectCode(t testing.TB, what string, got int16, want *kerr.Error) {
	t.Helper()
	if kerr.TypedErrorForCode(got) != want {
		t.Errorf("%s: got %v, want %v", what, kerr.ErrorForCode(got), want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
