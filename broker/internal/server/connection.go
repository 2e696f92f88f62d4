package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/broker/internal/buffer"
)

const (
	maxPipelined    = 128 // requests of one connection that await their replies
	readBufferBytes = 8 << 10
	tlsRecordBytes  = 16 << 10
	lengthBytes     = 4

	// loginTimeout is what a client gets for TLS's handshake and SASL together.
	loginTimeout = 30 * time.Second
)

var errNoLogin = fmt.Errorf("it has not logged in within %s", loginTimeout)

// connection has two goroutines: one reads and begins requests, the other finishes them and writes.
type connection struct {
	server  *Server
	socket  *socket
	session Session
	reader  *bufio.Reader
	send    func(net.Buffers) error
	calls   chan pending

	unanswered atomic.Int32
	answeredAt atomic.Pointer[time.Time]
}

type pending struct {
	Call
	frame *frame        // nil if pipelined
	done  chan struct{} // likewise
}

func (s *Server) serve(conn net.Conn, secure *tls.Config, client Client) {
	if !s.awaitReady() {
		turnAway(conn)
		return
	}
	c := &connection{server: s, socket: newSocket(s.closing, conn)}
	defer c.socket.Close()
	login := time.AfterFunc(loginTimeout, func() { c.cut(errNoLogin) })
	defer login.Stop()
	if err := c.open(secure, client); err != nil {
		c.report(err)
		return
	}
	ctx, hurry := context.WithCancel(s.closing)
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.writeReplies(ctx)
	}()
	c.report(c.readRequests(login))
	hurry()
	close(c.calls)
	if <-written; s.closing.Err() != nil && c.answeredAt.Load() == nil {
		turnAway(conn)
	}
}

func (c *connection) open(secure *tls.Config, client Client) error {
	var in io.Reader = c.socket
	if c.send = c.socket.send; secure != nil {
		conn := tls.Server(c.socket, secure)
		if err := conn.Handshake(); errors.Is(err, io.EOF) { // a probe just hangs up
			return err
		} else if err != nil { // as text, so that it is reported whatever its type
			return errors.New("the TLS handshake failed: " + err.Error())
		}
		if shown := conn.ConnectionState().PeerCertificates; len(shown) > 0 {
			client.Certificate = shown[0]
		}
		out := bufio.NewWriterSize(conn, tlsRecordBytes)
		in, c.send = conn, func(parts net.Buffers) error {
			_, _ = parts.WriteTo(out) // Flush has the error
			return out.Flush()
		}
	}
	c.reader, c.calls = bufio.NewReaderSize(in, readBufferBytes), make(chan pending, maxPipelined)
	c.session = c.server.config.Open(client)
	return nil
}

// report logs why a connection ends, unless the client or the network simply went away.
func (c *connection) report(err error) {
	_, network := errors.AsType[*net.OpError](err)
	gone := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
	if err != nil && !network && !gone && !errors.Is(err, context.Canceled) {
		c.server.warn("closing a connection", "client", c.socket.RemoteAddr(), "reason", err)
	}
}

// cut ends the reading and the writing. Any goroutine may call it.
func (c *connection) cut(reason error) {
	c.report(reason)
	_ = c.socket.Close()
}

func (c *connection) readRequests(login *time.Timer) error {
	var previous pending
	for stranger := true; ; {
		if stranger && c.session.LoggedIn() {
			stranger = false
			login.Stop()
		}
		// Waiting here first lets a long poll end when its client hangs up.
		size, err := c.awaitRequest(stranger)
		if err != nil {
			return err
		}
		if previous.done != nil {
			<-previous.done
		}
		c.socket.readTimeout = stallTimeout
		frame, err := c.server.intake.read(c.server.closing, c.reader, size, c.cut)
		if err != nil {
			return err
		}
		if previous, err = c.begin(frame); err != nil {
			return err
		}
		c.unanswered.Add(1)
		c.calls <- previous
	}
}

func (c *connection) begin(frame *frame) (pending, error) {
	call, err := c.session.Begin(frame.Bytes)
	if err != nil || call.Pipelined {
		frame.release()
		return pending{Call: call}, err
	}
	return pending{call, frame, make(chan struct{})}, nil
}

// awaitRequest returns the size of the next request.
func (c *connection) awaitRequest(stranger bool) (int, error) {
	config := &c.server.config
	c.socket.readTimeout = config.IdleTimeout
	head, err := c.reader.Peek(lengthBytes)
	for errors.Is(err, os.ErrDeadlineExceeded) && c.busy() {
		head, err = c.reader.Peek(lengthBytes)
	}
	if err != nil {
		return 0, err
	}
	limit, name := config.MaxRequestBytes, "socket.request.max.bytes"
	if stranger {
		limit, name = smallRequestBytes, "the limit before logging in"
	}
	size := int64(binary.BigEndian.Uint32(head))
	if size > limit {
		return 0, fmt.Errorf("a request declares %d bytes, and %s is %d; does the client speak TLS, or another protocol?", size, name, limit)
	}
	_, err = c.reader.Discard(lengthBytes)
	return int(size), err
}

// busy reports whether a silent client is waiting for us, or was until lately.
func (c *connection) busy() bool {
	if c.unanswered.Load() > 0 {
		return true
	}
	at := c.answeredAt.Load()
	return at != nil && time.Since(*at) < c.server.config.IdleTimeout
}

func (c *connection) writeReplies(ctx context.Context) {
	var err error
	for call := range c.calls {
		if err == nil {
			if err = c.answer(ctx, call); err != nil {
				c.cut(err)
			}
		}
		c.answeredAt.Store(new(time.Now()))
		c.unanswered.Add(-1)
		if call.frame != nil {
			call.frame.release()
			close(call.done)
		}
	}
}

// answer keeps a client from holding shared memory for long, by a long poll or by reading slowly.
func (c *connection) answer(ctx context.Context, call pending) error {
	intake, holdsFrame := c.server.intake, call.frame != nil && call.frame.charged > 0
	if holdsFrame {
		var hurry context.CancelFunc
		ctx, hurry = context.WithCancel(ctx)
		defer hurry()
		defer buffer.WhenWanted(buffer.Patience, intake.wanted, hurry)()
	}
	reply, err := call.Finish(ctx)
	if reply.Release != nil {
		defer reply.Release()
	}
	if holdsFrame || reply.Wanted != nil {
		wanted := func() bool { return holdsFrame && intake.wanted() || reply.Wanted != nil && reply.Wanted() }
		defer buffer.WhenWanted(buffer.Patience, wanted, func() { c.cut(errSlow) })()
	}
	if unsent := c.send(reply.Parts); err == nil {
		return unsent
	}
	return err
}
