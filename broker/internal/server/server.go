// Package server frames Kafka's requests and replies on TCP connections. It knows nothing of what
// they hold.
package server

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/broker/internal/buffer"
)

const (
	acceptRetryGap = 100 * time.Millisecond
	// readyWait is how long a client is kept waiting for a server that is not ready, before it is
	// sent to try another.
	readyWait = time.Second
)

// Handler begins the request in frame. One connection's requests reach it one at a time and in
// order. An error closes the connection, after the replies to earlier requests.
type Handler func(frame []byte, clientHost string) (Call, error)

// Call is a request that has begun.
type Call struct {
	// Finish makes the reply, once all earlier replies have been sent. ctx ends when the client has
	// stopped sending or the server is closing; that is no reason to fail, only not to linger.
	Finish func(ctx context.Context) (Reply, error)

	// Pipelined means that the frame is no longer needed, and the connection's next request may begin
	// before this one finishes.
	Pipelined bool
}

// Reply is a reply's bytes, beginning with their length. It has no parts if nothing is to be sent.
type Reply struct {
	Parts   net.Buffers
	Release func() // if set, called when the parts are no longer needed
}

// Config holds a server's handler and its limits.
type Config struct {
	Handler         Handler
	Ready           <-chan struct{} // closed once Handler may be called
	MaxRequestBytes int64
	QueuedBytes     int64 // for all large requests together; 0 or less for no limit
	MaxConnections  int64
	IdleTimeout     time.Duration
	Logger          *slog.Logger
}

// Server serves one listener.
type Server struct {
	config      Config
	listener    net.Listener
	large       *buffer.Pool
	small       *buffer.Pool // bounded by the connections, so that no heartbeat waits behind bulk data
	connections atomic.Int64

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Serve takes over listener, and returns at once.
func Serve(listener net.Listener, config Config) *Server {
	if config.QueuedBytes <= 0 {
		config.QueuedBytes = math.MaxInt64
	}
	s := &Server{config: config, listener: listener, large: buffer.NewPool(config.QueuedBytes), small: buffer.NewPool(math.MaxInt64)}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s
}

// Close stops reading, answers the requests that were read, and closes every connection.
// It may be called again.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	if s.running.Wait(); errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (s *Server) accept() {
	var warnedAt time.Time
	warn := func(message string, args ...any) {
		if time.Since(warnedAt) > time.Second {
			s.config.Logger.Warn(message, args...)
			warnedAt = time.Now()
		}
	}
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, most likely
			warn("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryGap)
		case s.connections.Load() >= s.config.MaxConnections:
			warn("refused a connection: max.connections are open", "client", socket.RemoteAddr(), "limit", s.config.MaxConnections)
			turnAway(socket)
		default:
			s.connections.Add(1)
			s.running.Go(func() {
				defer s.connections.Add(-1)
				if s.awaitReady() {
					s.serve(socket)
				} else {
					turnAway(socket)
				}
			})
		}
	}
}

func (s *Server) awaitReady() bool {
	select {
	case <-s.config.Ready:
		return true
	case <-time.After(readyWait):
	case <-s.closing.Done():
	}
	return false
}

// turnAway resets a connection that has had no reply. Clients take an orderly close at that point
// for a sign that they lack TLS, and some give up.
func turnAway(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
