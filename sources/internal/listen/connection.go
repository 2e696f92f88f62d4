package listen

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/millrace/millrace/sources/internal/outlet"
)

// waitingBytes is the buffer that a connection waits with. Only then does it borrow a large one.
const waitingBytes = 2 << 10

// turnBytes is the most that is read in one turn. With a line that began before, it fills about one batch.
const turnBytes = 256<<10 - waitingBytes

// connection is one sender's stream of bytes.
type connection struct {
	*streams
	socket *socket
	// text is the socket, or TLS over it.
	text net.Conn
	peer string
	take Stream
}

func (s *streams) serve(sock *socket, newStream func(peer string) Stream, to *outlet.Outlet) {
	s.env.Status.Count("accepted_connections", 1)
	remote, _ := sock.RemoteAddr().(*net.TCPAddr)
	c := &connection{streams: s, socket: sock, text: sock, peer: PeerName(remote.AddrPort().Addr())}
	defer sock.Close()
	defer interruptAt(sock.serving, sock.SetReadDeadline)()
	if s.tlsConfig != nil && !c.handshake() {
		return
	}
	c.take = newStream(c.peer)
	c.explain(c.read())
	if sock.serving.Err() != nil {
		unread, _ := unreadBytes(sock.TCPConn)
		to.Lose(0, unread)
	}
}

// PeerName returns the value of the header peer.
func PeerName(addr netip.Addr) string { return addr.Unmap().WithZone("").String() }

func (c *connection) handshake() bool {
	secure := tls.Server(c.socket, c.tlsConfig)
	c.text, c.socket.deadline = secure, time.Now().Add(c.at.HandshakeTimeout)
	_ = c.socket.SetWriteDeadline(c.socket.deadline) // if it is closed, the handshake says so
	err := secure.Handshake()
	_ = c.socket.SetWriteDeadline(time.Time{})
	if err != nil {
		c.env.Status.Count("failed_handshakes", 1)
		c.env.Log.Warn("a TLS handshake failed", "peer", c.peer, "error", err)
	}
	return err == nil
}

// read takes bytes until the connection ends, and returns why it did.
func (c *connection) read() (err error) {
	c.socket.established = true
	first := make([]byte, waitingBytes)
	for patience := time.Duration(0); err == nil; {
		var n int
		n, err = c.await(first, patience)
		t := <-c.idle
		data := first[:n]
		// A short read of TCP took all there was. One of TLS gives a single record, whatever follows.
		// After a timeout, more may have come while the turn was waited for.
		if err == nil && (n == 0 || n == waitingBytes || c.tlsConfig != nil) {
			data, err = c.readAtHand(t, data)
		}
		patience = c.take(t.number, data, err != nil)
		c.idle <- t
	}
	return err
}

// await waits for bytes. It gives none, and no error, when the patience ends before the idle timeout.
func (c *connection) await(p []byte, patience time.Duration) (int, error) {
	wait := c.at.IdleTimeout
	impatient := patience > 0 && (wait == 0 || patience < wait)
	if impatient {
		wait = patience
	}
	if c.socket.deadline = (time.Time{}); wait > 0 {
		c.socket.deadline = time.Now().Add(wait)
	}
	n, err := c.text.Read(p)
	if impatient && errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return n, err
}

// readAtHand fills the turn's buffer with first and what follows it, as far as it need not wait.
func (c *connection) readAtHand(t *turn, first []byte) (data []byte, err error) {
	if t.buffer == nil {
		t.buffer = make([]byte, turnBytes)
	}
	c.socket.hurried = true
	defer func() { c.socket.hurried = false }()
	size := copy(t.buffer, first)
	for size < len(t.buffer) && err == nil {
		var n int
		n, err = c.text.Read(t.buffer[size:])
		size += n
	}
	if errors.Is(err, errNothingAtHand) {
		err = nil
	}
	return t.buffer[:size], err
}

func (c *connection) explain(end error) {
	switch {
	case errors.Is(end, io.EOF) || c.socket.serving.Err() != nil:
	case errors.Is(end, os.ErrDeadlineExceeded):
		c.env.Status.Count("idle_closed_connections", 1)
	default:
		c.env.Status.Count("broken_connections", 1)
		c.env.Log.Warn("a connection broke", "peer", c.peer, "error", end)
	}
}
