package listen

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// waitingBytes is the buffer that a connection waits with. Only then does it borrow a large one.
const waitingBytes = 2 << 10

// turnBytes is the most that is read in one turn. With a line that began before, it fills about one batch.
const turnBytes = 256<<10 - waitingBytes

// link is the part of a connection that outlasts a reload.
type link struct {
	socket *socket
	// text is the socket, or TLS over it by the block tls.
	text net.Conn
	tls  *tlsblock.Server
	peer string
}

func (s *streams) newLink(conn *net.TCPConn) *link {
	s.env.Status.Count("accepted_connections", 1)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	sock := &socket{TCPConn: conn}
	return &link{socket: sock, text: sock, tls: s.at.TLS, peer: PeerName(remote.AddrPort().Addr())}
}

// connection is one sender's stream of bytes.
type connection struct {
	*streams
	*link
	take            Stream
	betweenMessages bool
}

// errParked ends the reading of a connection that the next source goes on with.
var errParked = errors.New("the connection is left for the next source")

func (s *streams) serve(l *link, newStream func(peer string) Stream, to *outlet.Outlet) {
	c, sock := &connection{streams: s, link: l, betweenMessages: true}, l.socket
	if sock.lent = &s.lent; !reflect.DeepEqual(l.tls, s.at.TLS) { // it was let in by rules that no longer hold
		defer sock.stop()()
	}
	defer interruptAt(sock.serving, sock.SetReadDeadline)()
	if l.tls != nil && !sock.established && !c.handshake() {
		_ = sock.Close() // nothing was written that matters
		return
	}
	c.take = newStream(c.peer)
	end := c.read()
	if errors.Is(end, errParked) {
		s.port.park(l)
		return
	}
	defer sock.Close()
	c.explain(end)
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
		if n, err = c.await(first, patience); errors.Is(err, errNothingAtHand) { // the port is lent
			if err = nil; n == 0 {
				if err = c.finishMessage(); err == nil {
					continue
				}
			}
		}
		t := <-c.idle
		data := first[:n]
		// A short read of TCP took all there was. One of TLS gives a single record, whatever follows.
		// After a timeout, more may have come while the turn was waited for.
		if err == nil && (n == 0 || n == waitingBytes || c.tls != nil) {
			data, err = c.readAtHand(t, data)
		}
		patience, c.betweenMessages = c.take(t.number, data, err != nil)
		c.idle <- t
	}
	return err
}

// finishMessage reads up to the end of a message and no further, and then gives errParked. If no end comes
// in time it gives nil, and the connection ends as at a stop.
func (c *connection) finishMessage() error {
	c.socket.finishing = true
	defer func() { c.socket.finishing, c.socket.lent = false, nil }()
	next := make([]byte, 1)
	for end := time.Now().Add(lingerTime); !c.betweenMessages; {
		if time.Now().After(end) {
			return nil
		}
		n, err := c.text.Read(next)
		if n > 0 {
			t := <-c.idle
			_, c.betweenMessages = c.take(t.number, next, false)
			c.idle <- t
		}
		if err != nil && !errors.Is(err, errNothingAtHand) {
			return err
		}
	}
	return errParked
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
