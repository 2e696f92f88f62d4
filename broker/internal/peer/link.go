package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/internal/system"
)

// ErrUnreachable means that a request was not sent.
var ErrUnreachable = errors.New("cannot be reached")

func (n *Node) dialTCP(ctx context.Context, id int32) (net.Conn, error) {
	addr := n.Addr(id)
	if addr == "" {
		return nil, errors.New("its address is not known; add it to members")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// IsRefusing reports whether a broker's host says that nothing listens on its cluster port.
func (n *Node) IsRefusing(ctx context.Context, id int32) bool {
	socket, err := n.dialTCP(ctx, id)
	if err == nil {
		_ = socket.Close()
	}
	return errors.Is(err, system.ErrRefused)
}

// greet opens a connection to whatever has the secret and answers as this id.
func (n *Node) greet(ctx context.Context, id int32, kind Kind) (*framer, Greeting, error) {
	var other Greeting
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := n.dialTCP(ctx, id)
	if err != nil {
		return nil, other, err
	}
	f := &framer{secured: n.secure(socket, tls.Client)}
	err = callJSON(n.Self(), &other, func(request []byte) ([]byte, error) { return exchangeWithin(ctx, f, kind, request) })
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) {
		err = errors.New("it takes connections but does not answer as a cluster port; is it the client port, or is the broker frozen?")
	}
	if err == nil && other.ID != id {
		err = fmt.Errorf("broker %d answers there; check members, and that no two brokers have one id", other.ID)
	}
	if err != nil {
		_ = socket.Close()
	}
	return f, other, err
}

// Greet returns what a broker says of itself, even if CheckPeer refuses it.
func (n *Node) Greet(ctx context.Context, id int32) (Greeting, error) {
	f, other, err := n.greet(ctx, id, kindGreet)
	if err != nil {
		return other, n.unreachable(id, err)
	}
	_ = f.Close()
	return other, nil
}

func (n *Node) dial(ctx context.Context, id int32, kind Kind) (*framer, Greeting, error) {
	f, other, err := n.greet(ctx, id, kind)
	if err == nil {
		if err = n.CheckPeer(other); err == nil {
			return f, other, nil
		}
		_ = f.Close()
	}
	return nil, other, n.unreachable(id, err)
}

func (n *Node) unreachable(id int32, cause error) error {
	return fmt.Errorf("broker %d at %s %w: %w", id, n.Addr(id), ErrUnreachable, cause)
}

// exchangeWithin closes the connection when ctx ends.
func exchangeWithin(ctx context.Context, f *framer, kind Kind, request []byte) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = f.Close() })
	reply, err := f.exchange(kind, request)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	return reply, err
}

func callJSON(request, reply any, exchange func([]byte) ([]byte, error)) error {
	data, err := json.Marshal(request)
	if err == nil {
		data, err = exchange(data)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

// Link sends one request at a time to one broker, and dials when it must.
type Link struct {
	node *Node
	to   int32
	open *framer
}

// Link returns a link that the caller must Close.
func (n *Node) Link(to int32) *Link { return &Link{node: n, to: to} }

// To returns the broker at the other end.
func (l *Link) To() int32 { return l.to }

// Exchange returns a reply that is valid until the next call. An error with a Kafka code is the
// handler's.
func (l *Link) Exchange(ctx context.Context, kind Kind, request []byte) (reply []byte, err error) {
	if l.open == nil {
		if l.open, _, err = l.node.dial(ctx, l.to, kindGreet); err != nil {
			return nil, err
		}
	}
	reply, err = exchangeWithin(ctx, l.open, kind, request)
	if _, refused := errors.AsType[*kerr.Error](err); err != nil && !refused {
		l.Close()
	}
	return reply, err
}

// Call is Exchange in JSON.
func (l *Link) Call(ctx context.Context, kind Kind, request, reply any) error {
	return callJSON(request, reply, func(data []byte) ([]byte, error) { return l.Exchange(ctx, kind, data) })
}

// Close hangs up. The next request dials again.
func (l *Link) Close() {
	if l.open != nil {
		_ = l.open.Close()
		l.open = nil
	}
}

// Call makes one request on a new connection. On an old one, which may have died unnoticed, a
// failure would not tell whether the request arrived.
func (n *Node) Call(ctx context.Context, to int32, kind Kind, request, reply any) error {
	link := n.Link(to)
	defer link.Close()
	return link.Call(ctx, kind, request, reply)
}
