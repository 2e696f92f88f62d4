// Package server frames Kafka's requests and replies on connections, and shares out the memory for
// them. It knows nothing of what they hold.
package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	acceptRetryGap = 100 * time.Millisecond
	// readyWait is how long a client is kept waiting for a server that is not ready, before it is
	// sent to try another.
	readyWait = time.Second

	// Clients choose how often they are warned of, so the log takes only so many.
	warningsPerSecond = 2
	warningsAtOnce    = 100
)

// Client is the other end of a connection.
type Client struct {
	Listener    string
	Host        netip.Addr
	Certificate *x509.Certificate // if it showed one, which has then been verified
	Trusted     bool              // it came through Adopt
}

// Session answers one connection. Its requests reach it one at a time and in order.
type Session interface {
	// Begin starts on the request in frame. An error closes the connection, after the replies to earlier requests.
	// It calls reserve, which may wait, with the memory that the request will take until it is answered.
	Begin(frame []byte, reserve func(bytes int) error) (Call, error)
	// LoggedIn lifts the limits on strangers.
	LoggedIn() bool
}

// Call is a request that has begun.
type Call struct {
	// Finish makes the reply, once all earlier replies have been sent. ctx ends when the client has stopped
	// sending, the server is closing or others need the request's memory; that is no reason to fail, only not
	// to linger. An error closes the connection, after the reply if there is one.
	Finish func(ctx context.Context) (Reply, error)

	// Pipelined means that the frame is no longer needed, and the connection's next request may begin
	// before this one finishes.
	Pipelined bool
}

// Reply is a reply's bytes, beginning with their length. It has no parts if nothing is to be sent.
type Reply struct {
	Parts   net.Buffers
	Release func()      // if set, called when the parts are no longer needed
	Wanted  func() bool // if set, reports whether others wait for the parts' memory
	Then    func()      // if set, called once the parts are sent and released, before the next call is finished
}

// Listener is a port for clients.
type Listener struct {
	net.Listener
	Name string
	TLS  *tls.Config // nil for plain TCP
}

// Config holds a server's sessions and its limits, which are for all its listeners together.
type Config struct {
	Open            func(Client) Session
	Ready           <-chan struct{} // closed once Open may be called
	MaxRequestBytes int64
	QueuedBytes     int64 // for all large requests together; 0 or less for no limit
	MaxConnections  int64
	MaxPerHost      int64
	IdleTimeout     time.Duration
	Logger          *slog.Logger
}

// Server serves a broker's clients.
type Server struct {
	config    Config
	listeners []Listener
	intake    *intake
	outbox    outbox
	census    *census
	refused   atomic.Int64
	warnings  *rate.Limiter

	closing  context.Context
	stop     context.CancelFunc
	starting sync.Mutex // keeps Adopt from adding to running once Close waits for it
	running  sync.WaitGroup
}

// Serve takes over the listeners, and returns at once.
func Serve(listeners []Listener, config Config) *Server {
	s := &Server{
		config: config, listeners: listeners, intake: newIntake(config.QueuedBytes), census: newCensus(config),
		warnings: rate.NewLimiter(warningsPerSecond, warningsAtOnce),
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	for _, l := range listeners {
		s.running.Go(func() { s.accept(l) })
	}
	return s
}

// Adopt serves a trusted client until its connection ends. It counts against no limit on connections.
func (s *Server) Adopt(conn net.Conn) {
	s.starting.Lock()
	open := s.closing.Err() == nil
	if open {
		s.running.Add(1)
		defer s.running.Done()
	}
	if s.starting.Unlock(); open {
		s.serve(conn, nil, Client{Host: hostOf(conn), Trusted: true})
	} else {
		turnAway(conn)
	}
}

// Connections returns how many are open on the listeners, and how many were refused for a limit since the start.
func (s *Server) Connections() (open, refused int64) {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.all, s.refused.Load()
}

// Close stops reading, answers the requests that were read, and closes every connection.
// It may be called again.
func (s *Server) Close() (err error) {
	s.starting.Lock()
	s.stop()
	s.starting.Unlock()
	for _, l := range s.listeners {
		if failure := l.Close(); !errors.Is(failure, net.ErrClosed) {
			err = errors.Join(err, failure)
		}
	}
	s.running.Wait()
	return err
}

func (s *Server) accept(l Listener) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			s.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryGap)
			continue
		}
		client := Client{Listener: l.Name, Host: hostOf(conn)}
		if err := s.census.enter(client.Host); err != nil {
			s.refused.Add(1)
			s.warn("refused a connection: "+err.Error(), "client", conn.RemoteAddr())
			turnAway(conn)
			continue
		}
		s.running.Go(func() {
			defer s.census.leave(client.Host)
			s.serve(conn, l.TLS, client)
		})
	}
}

// hostOf takes a connection within the process for one over loopback.
func hostOf(conn net.Conn) netip.Addr {
	if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func (s *Server) warn(message string, args ...any) {
	if s.warnings.Allow() {
		s.config.Logger.Warn(message, args...)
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
