package listen

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/takeover"
)

// port is a bound socket. It passes from a source to its successor, so that senders notice nothing of a reload.
// Only one of them runs at a time.
type port struct {
	holders atomic.Int32

	// Either listener is set, or conn.
	listener *net.TCPListener
	conn     packetConn
	// unlink, if set, removes the socket's file.
	unlink func() error
	// drops is the kernel's count, as last seen.
	drops uint32

	mu sync.Mutex
	// parked connections are between two messages, and wait for the next source.
	parked []*link
}

// hold keeps a port bound until it is closed. It may be closed again.
type hold struct {
	*port
	release func() error
}

func (h hold) Close() error { return h.release() }

func (p *port) hold() hold {
	p.holders.Add(1)
	return hold{p, sync.OnceValue(func() error {
		if p.holders.Add(-1) > 0 {
			return nil
		}
		return p.unbind()
	})}
}

func (p *port) unbind() (err error) {
	for _, l := range p.unpark() {
		err = errors.Join(err, l.socket.Close())
	}
	if p.listener != nil {
		return errors.Join(err, p.listener.Close())
	}
	if err := p.conn.Close(); err != nil || p.unlink == nil {
		return err
	}
	return p.unlink()
}

func (p *port) park(links ...*link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parked = append(p.parked, links...)
}

func (p *port) unpark() (links []*link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	links, p.parked = p.parked, nil
	return links
}

// Lend implements component.Lender.
func (s *Source) Lend() (loan io.Closer) {
	s.decided.Do(func() {
		loan = s.port.hold()
		s.lent.Store(true)
	})
	return loan
}

// isLent is for the stop. From then on it is too late to lend.
func (s *Source) isLent() bool {
	s.decided.Do(func() {})
	return s.lent.Load()
}

// bind takes the port that an earlier source has lent, or else a new one.
func (s *Source) bind() (*port, error) {
	if loan, lent := s.env.Loan.(hold); lent {
		return loan.port, nil
	}
	switch s.at.Network {
	case Unix:
		return bindUnix(s.at.Address)
	case UDP:
		conn, err := takeover.ListenUDP(s.at.Address)
		if err != nil {
			return nil, PortError(err)
		}
		return &port{conn: conn.(*net.UDPConn)}, nil
	}
	listener, err := takeover.ListenTCP(s.at.Address)
	if err != nil {
		return nil, PortError(err)
	}
	return &port{listener: listener.(*net.TCPListener)}, nil
}
