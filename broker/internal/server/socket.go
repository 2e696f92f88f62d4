package server

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// stallTimeout ends a connection that makes no progress within a request or a reply, and so
	// frees the memory that it holds.
	stallTimeout = 30 * time.Second

	// closingTimeout is what a client gets to take a reply from a server that is closing.
	closingTimeout = time.Second
)

// socket puts deadlines on a connection, and cuts them short when the server closes. It lies below
// TLS, which cannot go on after a write has timed out.
type socket struct {
	net.Conn
	closing     context.Context
	unwatch     func() bool
	readTimeout time.Duration // belongs to the reading goroutine
}

func newSocket(closing context.Context, conn net.Conn) *socket {
	return &socket{Conn: conn, closing: closing, readTimeout: stallTimeout, unwatch: context.AfterFunc(closing, func() {
		// These fail only on a connection that is closed already.
		_ = conn.SetReadDeadline(time.Now())
		_ = conn.SetWriteDeadline(time.Now().Add(closingTimeout))
	})}
}

// Read and send look at closing after they set a deadline, which might have replaced the short one.
func (s *socket) Read(into []byte) (int, error) {
	if err := errors.Join(s.SetReadDeadline(time.Now().Add(s.readTimeout)), s.closing.Err()); err != nil {
		return 0, err
	}
	return s.Conn.Read(into)
}

func (s *socket) Write(data []byte) (int, error) {
	if err := s.send(net.Buffers{data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (s *socket) send(parts net.Buffers) error {
	for len(parts) > 0 {
		err := s.SetWriteDeadline(time.Now().Add(stallTimeout))
		if s.closing.Err() != nil {
			err = s.SetWriteDeadline(time.Now().Add(closingTimeout))
		}
		if err != nil {
			return err
		}
		n, err := parts.WriteTo(s.Conn)
		slowButAlive := n > 0 && errors.Is(err, os.ErrDeadlineExceeded) && s.closing.Err() == nil
		if err != nil && !slowButAlive {
			return err
		}
	}
	return nil
}

func (s *socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}
