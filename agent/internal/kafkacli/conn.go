package kafkacli

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const maxResponseBytes = 100 << 20

// ErrUnsupported means that a broker does not have the API of a request.
var ErrUnsupported = errors.New("the broker does not support this request")

var errNotKafka = errors.New("the answer is not in Kafka's protocol; is that a Kafka listener?")

// Conn is a connection to one broker, for the administration that Sarama lacks: it has no UnregisterBroker, cannot
// list all reassignments, and hides why one was refused. A Conn takes one request at a time.
type Conn struct {
	conn        net.Conn
	formatter   *kmsg.RequestFormatter
	timeout     time.Duration
	versions    map[int16]int16 // the broker's highest, by API key
	correlation int32
}

// Bundled is a Target for Dial alone, which reaches the agent's own cluster as kafkaclient.Bundled does.
func Bundled(dial func(ctx context.Context, addr string) (net.Conn, error)) Target {
	return Target{
		access: kafkaclient.Bundled(dial), clientID: "millrace-monitor",
		requestTimeout: kafkaclient.RequestTimeout, setupTimeout: defaultSetupTimeout,
	}
}

// Servers returns the addresses to ask first.
func (t Target) Servers() []string { return slices.Clone(t.servers) }

// RequestMillis is how long a broker may take over a request.
func (t Target) RequestMillis() int32 { return int32(t.requestTimeout.Milliseconds()) }

// DialAny is Dial, to the first server that answers. It tries them all again as often as Connect does, unless
// one has denied it or their time is up.
func (t Target) DialAny(ctx context.Context) (*Conn, error) {
	retry, deadline := t.config(ctx).Metadata.Retry, time.Now().Add(t.setupLimit())
	for retries := 0; ; retries++ {
		conn, err := t.dialEach(ctx)
		if err == nil || retries == retry.Max || kafkaclient.Denial(err) != nil || ctx.Err() != nil || !time.Now().Before(deadline) {
			return conn, err
		}
		retry.BackoffFunc(retries, retry.Max)
	}
}

func (t Target) dialEach(ctx context.Context) (_ *Conn, failures error) {
	for _, addr := range t.servers {
		conn, err := t.Dial(ctx, addr)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// Dial connects to the broker at addr and logs in, until Close or until ctx ends.
func (t Target) Dial(ctx context.Context, addr string) (*Conn, error) {
	conn, err := t.access.Dial(ctx, addr)
	if err != nil {
		return nil, unreachable(ctx, addr, err)
	}
	c := &Conn{
		conn: conn, timeout: t.setupTimeout, versions: map[int16]int16{},
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(t.clientID)),
	}
	response, err := c.exchange(kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		c.Close()
		return nil, unreachable(ctx, addr, err)
	}
	for _, api := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		c.versions[api.ApiKey] = api.MaxVersion
	}
	if t.access.Login != nil {
		if err := t.access.Login.Perform(ctx, c); err != nil {
			c.Close()
			return nil, unreachable(ctx, addr, err)
		}
	}
	c.timeout = t.requestTimeout + responseGrace
	return c, nil
}

func unreachable(ctx context.Context, addr string, err error) error {
	if denial := kafkaclient.Denial(err); denial != nil {
		return fmt.Errorf("cannot connect to %s: %w", addr, denial)
	}
	return fmt.Errorf("cannot reach a Kafka broker at %s: %w", addr, connectFailure(ctx, err))
}

// Close closes the connection.
func (c *Conn) Close() { _ = c.conn.Close() }

// Request sends a request in the highest version that both sides know, and so makes Conn a kmsg.Requestor. Only the
// context of Dial interrupts it. After any error but ErrUnsupported, the connection is of no more use.
func (c *Conn) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	name := kmsg.NameForKey(request.Key())
	version, supported := c.versions[request.Key()]
	if !supported {
		return nil, fmt.Errorf("%s: %w", name, ErrUnsupported)
	}
	request.SetVersion(min(version, request.MaxVersion()))
	response, err := c.exchange(request)
	if err != nil {
		return nil, fmt.Errorf("%s to %s: %w", name, c.conn.RemoteAddr(), err)
	}
	return response, nil
}

func (c *Conn) exchange(request kmsg.Request) (kmsg.Response, error) {
	c.correlation++
	if err := c.conn.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return nil, err
	}
	if _, err := c.conn.Write(c.formatter.AppendRequest(nil, request, c.correlation)); err != nil {
		return nil, err
	}
	frame, err := c.readFrame()
	if err != nil {
		return nil, err
	}
	response, reader := request.ResponseKind(), kbin.Reader{Src: frame}
	correlation := reader.Int32()
	if response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if correlation != c.correlation || !reader.Ok() || response.ReadFrom(reader.Src) != nil {
		return nil, errNotKafka
	}
	return response, nil
}

func (c *Conn) readFrame() ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(c.conn, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxResponseBytes {
		return nil, errNotKafka
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.conn, frame)
	return frame, err
}
