package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/sources/internal/outlet"
)

const (
	// MaxTurns is the most connections whose bytes are taken at a time.
	MaxTurns = 8
	// acceptPause is the wait after a failure to accept, as for want of descriptors.
	acceptPause = 100 * time.Millisecond
	// At the stop, the kernel's queue counts as empty when it gives nothing for backlogQuietTime,
	// and is read for at most backlogTime.
	backlogQuietTime = 20 * time.Millisecond
	backlogTime      = 250 * time.Millisecond
)

// streams receives over TCP, with a goroutine for each connection.
type streams struct {
	*Source
	listener  *net.TCPListener
	tlsConfig *tls.Config
	// slots has an element for each connection that is served, and idle the turns that are free.
	slots chan struct{}
	idle  chan *turn

	// waiting are connections that an earlier source has left, and that have no slot yet.
	waiting []*link

	limitLog rate.Sometimes
}

// turn is the right to read a connection, with the buffer for that.
type turn struct {
	number int
	buffer []byte
}

func listenTCP(src *Source) (_ receiver, err error) {
	s := &streams{Source: src, listener: src.port.listener, slots: make(chan struct{}, src.at.MaxConnections)}
	s.limitLog.Interval = logInterval
	if src.at.TLS != nil {
		if s.tlsConfig, err = src.at.TLS.Config(src.env.Log); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *streams) addr() net.Addr { return s.listener.Addr() }

// run closes the port before it tells senders of the stop, so that none connects again in vain. A port that
// is lent stays open.
func (s *streams) run(ctx context.Context, to *outlet.Outlet) error {
	s.idle = make(chan *turn, min(runtime.GOMAXPROCS(0)+1, MaxTurns))
	for number := range cap(s.idle) {
		s.idle <- &turn{number: number}
	}
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	lingering, cancel := outlet.Outlive(serving, lingerTime)
	defer cancel()
	newStream := s.at.Protocol.Streams(to)
	var group sync.WaitGroup
	serve := func(l *link) {
		group.Go(func() {
			l.socket.serving, l.socket.lingering = serving, lingering
			s.serve(l, newStream, to)
			<-s.slots
		})
	}
	s.waiting = s.port.unpark()
	s.accept(ctx, serve)
	if s.isLent() {
		s.port.park(s.waiting...)
		s.waiting = nil
	} else {
		s.acceptBacklog()
	}
	err := s.port.Close()
	stopServing()
	for _, l := range s.waiting {
		s.slots <- struct{}{}
		serve(l)
	}
	group.Wait()
	return err
}

// accept calls serve with a slot taken, until ctx ends.
func (s *streams) accept(ctx context.Context, serve func(*link)) {
	defer interruptAt(ctx, s.listener.SetDeadline)()
	for s.takeSlot(ctx) {
		if len(s.waiting) > 0 {
			serve(s.waiting[0])
			s.waiting[0], s.waiting = nil, s.waiting[1:]
			continue
		}
		conn, err := s.listener.AcceptTCP()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			s.env.Status.Report("accepting connections", err)
		}
		if err == nil {
			serve(s.newLink(conn))
			continue
		}
		<-s.slots
		select {
		case <-ctx.Done():
		case <-time.After(acceptPause):
		}
	}
}

func (s *streams) takeSlot(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	if len(s.slots) == cap(s.slots) {
		s.env.Status.Count("connection_limit_waits", 1)
		s.limitLog.Do(func() {
			s.env.Log.Warn("max_connections is reached; further senders wait until a connection ends", "max_connections", cap(s.slots))
		})
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// acceptBacklog adds to waiting the connections that the kernel has completed, whose senders may have sent.
func (s *streams) acceptBacklog() {
	for end := time.Now().Add(backlogTime); time.Now().Before(end); {
		_ = s.listener.SetDeadline(time.Now().Add(backlogQuietTime)) // if it is closed, Accept says so
		conn, err := s.listener.AcceptTCP()
		if err != nil {
			break
		}
		s.waiting = append(s.waiting, s.newLink(conn))
	}
}

// interruptAt ends a blocked call when ctx ends. Once forget has returned, the deadline is the
// caller's again.
func interruptAt(ctx context.Context, setDeadline func(time.Time) error) (forget func()) {
	_ = setDeadline(time.Time{}) // an earlier source's interruption
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = setDeadline(time.Now()) // fails only on a closed socket, where nothing is blocked
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}
