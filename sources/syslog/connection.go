package syslog

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/millrace/millrace/sources/syslog/internal/frame"
	"github.com/millrace/millrace/sources/syslog/internal/header"
)

// waitingBytes is the buffer that a connection waits with. Only then does it borrow a large one.
const waitingBytes = 2 << 10

// connection is one sender's stream of messages.
type connection struct {
	*streams
	socket *socket
	// text is the socket, or TLS over it.
	text   net.Conn
	framer *frame.Framer
	from   sender
}

func (s *streams) serve(sock *socket, to *outlet) {
	s.env.Status.Count("accepted_connections", 1)
	c := &connection{streams: s, socket: sock, text: sock, framer: frame.New(header.MaxBytes + s.format.WindowBytes())}
	remote, _ := sock.RemoteAddr().(*net.TCPAddr)
	c.from.rename(peerName(remote.AddrPort().Addr()))
	defer sock.Close()
	defer interruptAt(sock.serving, sock.SetReadDeadline)()
	if s.tlsConfig != nil && !c.handshake() {
		return
	}
	c.explain(c.read())
	if sock.serving.Err() != nil {
		unread, _ := unreadBytes(sock.TCPConn)
		to.lose(0, unread)
	}
}

func peerName(addr netip.Addr) string { return addr.Unmap().WithZone("").String() }

func (c *connection) handshake() bool {
	secure := tls.Server(c.socket, c.tlsConfig)
	c.text, c.socket.deadline = secure, time.Now().Add(c.HandshakeTimeout)
	_ = c.socket.SetWriteDeadline(c.socket.deadline) // if it is closed, the handshake says so
	err := secure.Handshake()
	_ = c.socket.SetWriteDeadline(time.Time{})
	if err != nil {
		c.env.Status.Count("failed_handshakes", 1)
		c.handshakeLog.Do(func() { c.env.Log.Warn("a TLS handshake failed", "peer", c.from.name, "error", err) })
	}
	return err == nil
}

// read takes messages until the connection ends, and returns why it did.
func (c *connection) read() (err error) {
	c.socket.established, c.socket.deadline = true, time.Time{}
	first := make([]byte, waitingBytes)
	for err == nil {
		if c.IdleTimeout > 0 {
			c.socket.deadline = time.Now().Add(c.IdleTimeout)
		}
		var n int
		n, err = c.text.Read(first)
		w := <-c.idle
		err = c.takeTurn(w, first[:n], err)
		c.idle <- w
	}
	return err
}

// takeTurn emits the messages in data, which a read gave along with err, and in what else is at hand.
func (c *connection) takeTurn(w *streamWorker, data []byte, err error) error {
	// A short read of TCP took all there was. One of TLS gives a single record, whatever follows.
	if err == nil && (len(data) == waitingBytes || c.tlsConfig != nil) {
		data, err = c.readAtHand(w, data)
	}
	take := func(data []byte, more bool) int { return w.take(&c.from, data, more) }
	w.received(len(data))
	c.framer.Feed(data, take)
	if err != nil && c.framer.End(take) {
		c.env.Status.Count("short_frames", 1)
	}
	w.flush()
	return err
}

// readAtHand fills the worker's buffer with first and what follows it, as far as it need not wait.
func (c *connection) readAtHand(w *streamWorker, first []byte) (data []byte, err error) {
	if w.buffer == nil {
		w.buffer = make([]byte, batchBytes-waitingBytes)
	}
	c.socket.hurried = true
	defer func() { c.socket.hurried = false }()
	size := copy(w.buffer, first)
	for size < len(w.buffer) && err == nil {
		var n int
		n, err = c.text.Read(w.buffer[size:])
		size += n
	}
	if errors.Is(err, errNothingAtHand) {
		err = nil
	}
	return w.buffer[:size], err
}

func (c *connection) explain(end error) {
	switch {
	case errors.Is(end, io.EOF) || c.socket.serving.Err() != nil:
	case errors.Is(end, os.ErrDeadlineExceeded):
		c.env.Status.Count("idle_closed_connections", 1)
	default:
		c.env.Status.Count("broken_connections", 1)
		c.brokenLog.Do(func() { c.env.Log.Warn("a connection broke", "peer", c.from.name, "error", end) })
	}
}
