package kafkaclient

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxResponseBytes = 100 << 20

// ErrUnsupported means that a broker does not have the API of a request.
var ErrUnsupported = errors.New("the broker does not support this request")

var errNotKafka = errors.New("the answer is not in Kafka's protocol; is that a Kafka listener?")

// Conn is a connection to one broker, for what Sarama lacks: it has no OffsetForLeaderEpoch or UnregisterBroker,
// cannot list all reassignments, and hides why one was refused. A Conn takes one request at a time.
type Conn struct {
	conn        net.Conn
	formatter   *kmsg.RequestFormatter
	timeout     time.Duration
	versions    map[int16]int16 // the broker's highest, by API key
	correlation int32
}

// ConnConfig is how a Conn names itself, and how long it waits for each answer.
type ConnConfig struct {
	ClientID       string
	SetupTimeout   time.Duration // until it has logged in
	RequestTimeout time.Duration
}

// Connect connects to the broker at addr and logs in, until Close or until ctx ends.
func (a Access) Connect(ctx context.Context, addr string, config ConnConfig) (*Conn, error) {
	conn, err := a.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		conn: conn, timeout: config.SetupTimeout, versions: map[int16]int16{},
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(config.ClientID)),
	}
	if err := c.greet(ctx, a.Login); err != nil {
		c.Close()
		return nil, err
	}
	c.timeout = config.RequestTimeout
	return c, nil
}

func (c *Conn) greet(ctx context.Context, login *Login) error {
	response, err := c.exchange(kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return err
	}
	for _, api := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		c.versions[api.ApiKey] = api.MaxVersion
	}
	if login == nil {
		return nil
	}
	return login.perform(ctx, c)
}

// Close closes the connection.
func (c *Conn) Close() { _ = c.conn.Close() }

// Request sends a request in the highest version that both sides know, and so makes Conn a kmsg.Requestor. Only the
// context of Connect interrupts it. After any error but ErrUnsupported, the connection is of no more use.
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
