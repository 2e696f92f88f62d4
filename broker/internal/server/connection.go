package server

import (
	"bufio"
	"context"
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
	maxPipelined      = 128 // requests of one connection that await their replies
	smallRequestBytes = 16 << 10
	readBufferBytes   = 8 << 10
	lengthBytes       = 4
)

// connection has two goroutines: one reads and begins requests, the other finishes them and writes.
type connection struct {
	server *Server
	socket *socket
	host   string // the client's
	reader *bufio.Reader
	calls  chan pending

	unanswered atomic.Int32
	answeredAt atomic.Pointer[time.Time]
}

type pending struct {
	Call
	frame *buffer.Buffer // nil if pipelined
	done  chan struct{}  // likewise
}

func (s *Server) serve(conn net.Conn) {
	socket := newSocket(s.closing, conn)
	defer socket.Close()
	c := &connection{server: s, socket: socket, reader: bufio.NewReaderSize(socket, readBufferBytes), calls: make(chan pending, maxPipelined)}
	c.host, _, _ = net.SplitHostPort(conn.RemoteAddr().String()) // a TCP address has both
	ctx, hurry := context.WithCancel(s.closing)
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.writeReplies(ctx)
	}()
	c.report(c.readRequests())
	hurry()
	close(c.calls)
	if <-written; s.closing.Err() != nil && c.answeredAt.Load() == nil {
		turnAway(conn)
	}
}

// report logs why a connection ends, unless the client or the network simply went away.
func (c *connection) report(err error) {
	_, network := errors.AsType[*net.OpError](err)
	if err != nil && !network && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, context.Canceled) {
		c.server.config.Logger.Warn("closing a connection", "client", c.socket.RemoteAddr(), "reason", err)
	}
}

func (c *connection) readRequests() error {
	var previous pending
	for {
		// Waiting here first lets a long poll end when its client hangs up.
		size, err := c.awaitRequest()
		if err != nil {
			return err
		}
		if previous.done != nil {
			<-previous.done
		}
		frame, err := c.readFrame(size)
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

func (c *connection) begin(frame *buffer.Buffer) (pending, error) {
	call, err := c.server.config.Handler(frame.Bytes, c.host)
	if err != nil || call.Pipelined {
		frame.Release()
		return pending{Call: call}, err
	}
	return pending{call, frame, make(chan struct{})}, nil
}

// awaitRequest returns the size of the next request.
func (c *connection) awaitRequest() (int, error) {
	config := &c.server.config
	c.socket.readTimeout = config.IdleTimeout
	head, err := c.reader.Peek(lengthBytes)
	for errors.Is(err, os.ErrDeadlineExceeded) && c.busy() {
		head, err = c.reader.Peek(lengthBytes)
	}
	if err != nil {
		return 0, err
	}
	size := int64(binary.BigEndian.Uint32(head))
	if size > config.MaxRequestBytes {
		return 0, fmt.Errorf("a request declares %d bytes, and socket.request.max.bytes is %d; does the client speak TLS, or another protocol?", size, config.MaxRequestBytes)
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

func (c *connection) readFrame(size int) (*buffer.Buffer, error) {
	c.socket.readTimeout = stallTimeout
	pool, ctx := c.server.small, context.Background()
	if size > smallRequestBytes {
		// A length alone claims no shared memory: the request must have begun to arrive.
		if _, err := c.reader.Peek(readBufferBytes); err != nil {
			return nil, err
		}
		pool, ctx = c.server.large, c.server.closing
	}
	frame, err := pool.Get(ctx, size)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c.reader, frame.Bytes); err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

func (c *connection) writeReplies(ctx context.Context) {
	var err error
	for call := range c.calls {
		if err == nil {
			if err = c.answer(ctx, call); err != nil {
				c.report(err)
				_ = c.socket.Close() // stops the reader
			}
		}
		c.answeredAt.Store(new(time.Now()))
		c.unanswered.Add(-1)
		if call.frame != nil {
			call.frame.Release()
			close(call.done)
		}
	}
}

func (c *connection) answer(ctx context.Context, call pending) error {
	reply, err := call.Finish(ctx)
	if reply.Release != nil {
		defer reply.Release()
	}
	if err != nil {
		return err
	}
	return c.socket.send(reply.Parts)
}
