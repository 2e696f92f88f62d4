package peer

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

// burstBytes of TLS records, which have 16 KiB each, share one system call.
const burstBytes = 256 << 10

var bursts = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, burstBytes) }}

// secured is a connection of the cluster port.
type secured struct {
	*tls.Conn
	socket *corked
}

// corked is a socket whose writes can be gathered.
type corked struct {
	net.Conn
	burst *bufio.Writer // nil but during writeBulk
}

func (c *corked) Write(data []byte) (int, error) {
	if c.burst != nil {
		return c.burst.Write(data)
	}
	return c.Conn.Write(data)
}

func (n *Node) secure(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) secured {
	c := &corked{Conn: socket}
	return secured{side(c, n.tls), c}
}

// writeBulk is Write for a connection that no other goroutine reads or writes.
func (s secured) writeBulk(data []byte) error {
	if err := s.Handshake(); err != nil { // it waits for answers, so nothing of it may be held back
		return err
	}
	burst := bursts.Get().(*bufio.Writer)
	burst.Reset(s.socket.Conn)
	s.socket.burst = burst
	_, err := s.Write(data)
	if s.socket.burst = nil; err == nil {
		err = burst.Flush()
	}
	burst.Reset(nil)
	bursts.Put(burst)
	return err
}

// Close leaves out TLS's farewell, which waits for a broker that has stopped reading.
func (s secured) Close() error { return s.socket.Close() }
