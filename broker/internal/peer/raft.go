package peer

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// RaftID returns a broker's name in Raft, which is also its address there.
func RaftID(id int32) raft.ServerID { return raft.ServerID(strconv.Itoa(int(id))) }

// BrokerID undoes RaftID. It returns -1 for Raft's empty name.
func BrokerID(id raft.ServerID) int32 {
	number, err := strconv.ParseInt(string(id), 10, 32)
	if err != nil {
		return -1
	}
	return int32(number)
}

// RaftStream returns Raft's connections. Until this call, and after its Close, they are refused. So
// are those, in either direction, with a broker that check refuses.
func (n *Node) RaftStream(check func(Greeting) error) raft.StreamLayer {
	s := &stream{node: n, check: check, incoming: make(chan net.Conn)}
	s.closing, s.stop = context.WithCancel(n.closing)
	n.stream.Store(s)
	return s
}

type stream struct {
	node     *Node
	check    func(Greeting) error
	incoming chan net.Conn
	closing  context.Context
	stop     context.CancelFunc
}

// offer reports whether Raft has taken the connection. s may be nil.
func (s *stream) offer(conn net.Conn, from Greeting) bool {
	if s == nil || from.ID != s.node.self.ID && s.check(from) != nil {
		return false
	}
	select {
	case s.incoming <- conn:
		return true
	case <-s.closing.Done():
		return false
	}
}

func (s *stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return s.own(conn), nil
	case <-s.closing.Done():
		return nil, net.ErrClosed
	}
}

// Dial also reaches this broker itself, which needs no port for that.
func (s *stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id := BrokerID(raft.ServerID(address))
	if id == s.node.self.ID {
		near, far := net.Pipe()
		if !s.offer(far, s.node.self) {
			return nil, net.ErrClosed
		}
		return s.own(near), nil
	}
	ctx, cancel := context.WithTimeout(s.closing, timeout)
	defer cancel()
	f, other, err := s.node.dial(ctx, id, kindRaft)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.check(other), f.SetDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return s.own(f.secured), nil
}

// own ties a connection to the stream, since Raft leaves those that are idle or busy open.
func (s *stream) own(conn net.Conn) net.Conn {
	stop := context.AfterFunc(s.closing, func() { _ = conn.Close() })
	return owned{conn, sync.OnceValue(func() error { stop(); return conn.Close() })}
}

type owned struct {
	net.Conn
	close func() error
}

func (o owned) Close() error { return o.close() }

func (s *stream) Close() error {
	s.stop()
	return nil
}

func (s *stream) Addr() net.Addr { return raftAddr(RaftID(s.node.self.ID)) }

type raftAddr string

func (raftAddr) Network() string  { return "broker" }
func (a raftAddr) String() string { return string(a) }
