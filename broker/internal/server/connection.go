package server

import (
	"bufio"
	"cmp"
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

	// lightBytes of decoded requests, and of a reply, are bounded by the connections alone.
	lightBytes = 64 << 10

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
	calls   chan *pending

	unanswered atomic.Int32
	light      atomic.Int64 // the memory of the unanswered requests that is not the intake's
	answeredAt atomic.Pointer[time.Time]
}

type pending struct {
	Call
	ctx     context.Context // for Finish
	frame   *frame
	light   int64
	unwatch func()        // nil unless the frame holds shared memory
	done    chan struct{} // nil if pipelined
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
		c.writeReplies()
	}()
	c.report(c.readRequests(ctx, login))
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
	c.reader, c.calls = bufio.NewReaderSize(in, readBufferBytes), make(chan *pending, maxPipelined)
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

func (c *connection) readRequests(ctx context.Context, login *time.Timer) error {
	var previous chan struct{} // not the whole call, which an idle connection would keep in memory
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
		if previous != nil {
			<-previous
		}
		c.socket.readTimeout = stallTimeout
		frame, err := c.server.intake.read(c.server.closing, c.reader, size, c.cut)
		if err != nil {
			return err
		}
		call, err := c.begin(ctx, frame)
		if err != nil {
			return err
		}
		c.unanswered.Add(1)
		previous = call.done
		c.calls <- &call
	}
}

func (c *connection) begin(ctx context.Context, frame *frame) (p pending, err error) {
	var light int64
	p.Call, err = c.session.Begin(frame.Bytes, func(bytes int) error {
		if c.light.Load()+int64(bytes) > lightBytes {
			return frame.reserve(ctx, int64(bytes))
		}
		light = int64(bytes)
		return nil
	})
	switch {
	case err != nil:
		frame.release()
		return p, err
	case p.Pipelined:
		frame.dropBytes()
	default:
		p.done = make(chan struct{})
	}
	c.light.Add(light)
	if p.ctx, p.frame, p.light = ctx, frame, light; frame.holdsMemory() {
		p.ctx, p.unwatch = c.watch(ctx)
	}
	return p, nil
}

// watch keeps a call from holding the intake's memory for long, by a long poll or by replies that are read
// slowly. It first ends the context that it returns, and then the connection.
func (c *connection) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, hurry := context.WithCancel(ctx)
	var answered atomic.Bool
	wanted := c.server.intake.wanted
	unwatch := buffer.WhenWanted(piecePatience, wanted, func() {
		hurry()
		buffer.WhenWanted(buffer.Patience, func() bool { return answered.Load() || wanted() }, func() {
			if !answered.Load() {
				c.cut(errSlow)
			}
		})
	})
	return ctx, func() {
		answered.Store(true)
		unwatch()
		hurry()
	}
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

func (c *connection) writeReplies() {
	var err error
	for call := range c.calls {
		if err == nil {
			if err = c.answer(call); err != nil {
				c.cut(err)
			}
		}
		c.answeredAt.Store(new(time.Now()))
		c.unanswered.Add(-1)
		c.light.Add(-call.light)
		if call.frame.release(); call.unwatch != nil {
			call.unwatch()
		}
		if call.done != nil {
			close(call.done)
		}
	}
}

func (c *connection) answer(call *pending) error {
	reply, err := call.Finish(call.ctx)
	if err = cmp.Or(err, c.deliver(reply)); err == nil && reply.Then != nil && call.ctx.Err() == nil {
		reply.Then()
	}
	return err
}

func (c *connection) deliver(reply Reply) error {
	if reply.Release != nil {
		defer reply.Release()
	} else {
		defer c.server.outbox.hold(reply.Parts, c.cut)()
	}
	if reply.Wanted != nil {
		defer buffer.WhenWanted(buffer.Patience, reply.Wanted, func() { c.cut(errSlow) })()
	}
	return c.send(reply.Parts)
}
