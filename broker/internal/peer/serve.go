package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/system"
)

const (
	handshakeTimeout = 5 * time.Second
	maxHandshakes    = 256 // at once; only these are open to those who lack the secret
	acceptRetryGap   = 100 * time.Millisecond
)

// Handler appends its answer to reply. Neither slice is valid after it returns.
type Handler func(ctx context.Context, from Greeting, request, reply []byte) ([]byte, error)

// Handle sets what answers one kind of request.
func (n *Node) Handle(kind Kind, handler Handler) { n.handlers.Store(kind, handler) }

// JSON makes a Handler for what Link.Call sends.
func JSON[Request, Reply any](handle func(context.Context, Greeting, Request) (Reply, error)) Handler {
	return func(ctx context.Context, from Greeting, request, reply []byte) ([]byte, error) {
		var decoded Request
		if err := json.Unmarshal(request, &decoded); err != nil {
			return nil, err
		}
		result, err := handle(ctx, from, decoded)
		if err != nil {
			return nil, err
		}
		return appendJSON(reply, result)
	}
}

// Serve takes over listener, which is nil for a node that is alone, and returns at once.
func (n *Node) Serve(listener net.Listener, standing func() Standing) {
	if n.listener, n.standing = listener, standing; listener != nil {
		n.running.Go(n.accept)
	}
}

func (n *Node) accept() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		socket, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			n.warn("cannot accept a connection on the cluster port", "error", err)
			time.Sleep(acceptRetryGap)
			continue
		}
		select {
		case handshakes <- struct{}{}:
			n.running.Go(func() { n.serve(socket, func() { <-handshakes }) })
		default:
			n.warn("refused a connection on the cluster port: too many are in their handshake", "from", socket.RemoteAddr(), "limit", maxHandshakes)
			_ = socket.Close()
		}
	}
}

func (n *Node) serve(socket net.Conn, greeted func()) {
	defer context.AfterFunc(n.closing, func() { _ = socket.Close() })()
	f := &framer{secured: n.secure(socket, tls.Server)}
	kind, from, err := n.welcome(f)
	greeted()
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, system.ErrReset) || errors.Is(err, system.ErrBrokenConnection)
	switch {
	case err != nil && !hungUp && n.closing.Err() == nil: // as a probe does, or a broker that stops
		n.warn("refused a connection on the cluster port; is it from a Kafka client, or a broker with another secret or of another cluster?", "from", socket.RemoteAddr(), "reason", err)
	case err != nil:
	case kind == kindClient:
		n.serveClient(f)
	case kind != kindRaft:
		n.answerRequests(f, from)
	case f.SetDeadline(time.Time{}) == nil && n.stream.Load().offer(f.secured, from):
		return
	}
	_ = socket.Close()
}

// welcome greets even a broker that it refuses, which must learn whom it has met.
func (n *Node) welcome(f *framer) (kind Kind, from Greeting, err error) {
	deadline := time.Now().Add(handshakeTimeout)
	if err := f.SetDeadline(deadline); err != nil {
		return 0, from, err
	}
	code, payload, err := f.receive(deadline)
	if err != nil {
		return 0, from, err
	}
	if err := errors.Join(json.Unmarshal(payload, &from), f.answer(appendJSON(f.begin(), n.Self()))); err != nil {
		return 0, from, err
	}
	if err := n.CheckPeer(from); err != nil {
		if from.Controller && n.Self().IsForeign(from.Standing) && slices.Contains(from.Listed, n.self.ID) {
			n.claimant.Store(new(from))
		}
		return 0, from, err
	}
	n.learned.LoadOrStore(from.ID, from.Addr)
	return Kind(code), from, nil
}

func (n *Node) answerRequests(f *framer, from Greeting) {
	for {
		kind, request, err := f.receive(time.Time{}) // TCP's keep-alive finds a broker that is gone
		if err != nil {
			return
		}
		if handler, ok := n.handlers.Load(Kind(kind)); ok {
			err = f.answer(handler.(Handler)(n.closing, from, request, f.begin()))
		} else {
			err = f.answer(nil, refusal.New(kerr.BrokerNotAvailable, "broker %d has not joined the cluster yet, or knows no request of kind %d", n.self.ID, kind))
		}
		if err != nil {
			return
		}
	}
}

func (n *Node) warn(message string, args ...any) {
	n.warnings.Do(func() { n.logger.Warn(message, args...) })
}
