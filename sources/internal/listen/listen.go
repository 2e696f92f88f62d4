// Package listen receives over TCP, TLS, UDP and Unix sockets for the sources that take what senders push
// without acknowledgement. It holds their limits, their count of drops, and a stop that reads all that
// has arrived. What the bytes mean is left to a Protocol.
package listen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// The values of protocol.
const (
	TCP  = "tcp"
	UDP  = "udp"
	Unix = "unix"
)

// lingerTime is how long a sender that keeps sending is still read after the stop.
const lingerTime = time.Second

// Settings are the attributes that such sources share. The source's own settings embed them.
type Settings struct {
	TLS              *tlsblock.Server `hcl:"tls,block"`
	MaxConnections   int              `hcl:"max_connections" min:"1" max:"1000000"`
	IdleTimeout      time.Duration    `hcl:"idle_timeout" min:"0s"`
	HandshakeTimeout time.Duration    `hcl:"handshake_timeout" min:"10ms" max:"10m"`
	ReceiveBuffer    component.Size   `hcl:"receive_buffer" min:"4KiB" max:"512MiB"`
}

// Defaults returns the settings of a block that names none.
func Defaults() Settings {
	return Settings{MaxConnections: 1024, IdleTimeout: time.Hour, HandshakeTimeout: 10 * time.Second, ReceiveBuffer: 16 << 20}
}

// CannotReplay marks the source as a component.Ephemeral.
func (*Settings) CannotReplay() {}

// CheckTLS reports a tls block that can't serve, or does not go with the protocol.
func (s *Settings) CheckTLS(c component.Checker, protocol string) {
	switch {
	case protocol == "tls": // let through to here, since the nearest word, "tcp", would be bad advice
		c.Errorf("protocol", `TLS is protocol = "tcp" with a block: tls { cert_file = "..." }`)
	case s.TLS == nil:
	case protocol != TCP:
		c.Errorf("protocol", `a tls block needs protocol = "tcp"`)
	default:
		s.TLS.Check(c)
	}
}

// CheckAddress reports a listen attribute that is no host and port, or that another block has.
func CheckAddress(c component.Checker, protocol, address string) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil || portErr != nil:
		c.Errorf("listen", `%q is no address; write it as "127.0.0.1:5140", or ":5140" for all interfaces`, address)
	case port != 0:
		if net.ParseIP(host).IsUnspecified() {
			host = ""
		}
		c.Claim("listen", fmt.Sprintf("the %s address %s", protocol, net.JoinHostPort(host, strconv.Itoa(int(port)))))
	}
}

// PortError adds the likely remedy to a failure to bind a port.
func PortError(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; a port below 1024 needs root or CAP_NET_BIND_SERVICE", err)
	}
	return err
}

// Protocol makes events of what arrives.
type Protocol interface {
	// Streams is called once for TCP. What it returns is called for each connection, from any goroutine.
	Streams(to *outlet.Outlet) func(peer string) Stream
	// Datagrams is called once for UDP or a Unix socket.
	Datagrams(to *outlet.Outlet) Datagrams
}

// Stream takes the next bytes of one connection, which last only for the call. No two calls have the
// same turn, a number below MaxTurns, at a time. If it returns a patience and the connection stays
// quiet for so long, it is called without data. betweenMessages says that a new Stream could take the next bytes.
type Stream func(turn int, data []byte, ended bool) (patience time.Duration, betweenMessages bool)

// Datagrams takes the datagrams of one socket.
type Datagrams interface {
	// Received notes that datagrams of so many bytes have just been read, and will now be taken.
	Received(bytes int)
	// Take may keep events back until Flush, but not data.
	Take(peer string, data []byte)
	Flush()
}

// Endpoint says where to receive, and what.
type Endpoint struct {
	Settings
	// Network is TCP, UDP or Unix, and Mode the permissions of a Unix socket.
	Network, Address string
	Mode             fs.FileMode
	// Subject names what is received, in logs and errors.
	Subject  string
	Protocol Protocol
}

// receiver reads a port.
type receiver interface {
	// run receives until ctx ends. Then it takes what has already arrived, unless the port is lent.
	run(ctx context.Context, to *outlet.Outlet) error
	addr() net.Addr
}

// Source is a component.Source that receives at an Endpoint.
type Source struct {
	// GraceTime may be changed before Run.
	GraceTime time.Duration

	at  Endpoint
	env component.Env
	// receiver is nil with Env.Once, and there is no port.
	receiver receiver
	port     hold
	decided  sync.Once // whether the port is lent
	lent     atomic.Bool
}

// Open binds the endpoint, except with Env.Once: a port that is bound and never read would swallow messages.
func Open(at Endpoint, env component.Env) (*Source, error) {
	s := &Source{GraceTime: outlet.GraceTime, at: at, env: env}
	if env.Once {
		return s, nil
	}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("can't receive %s on %s: %w", at.Subject, at.Address, err)
	}
	env.Log.Info("listening for "+at.Subject, "protocol", at.Network, "address", s.Addr().String(), "tls", at.TLS != nil)
	return s, nil
}

func (s *Source) open() error {
	port, err := s.bind()
	if err != nil {
		return err
	}
	s.port = port.hold()
	switch s.at.Network {
	case UDP:
		s.receiver = listenUDP(s)
	case Unix:
		s.receiver, err = listenUnix(s)
	default:
		s.receiver, err = listenTCP(s)
	}
	if err != nil {
		return errors.Join(err, s.port.Close())
	}
	return nil
}

// Addr returns the address that is bound.
func (s *Source) Addr() net.Addr { return s.receiver.addr() }

// Run implements component.Source.
func (s *Source) Run(ctx context.Context, out component.Emitter) error {
	if s.receiver == nil {
		return nil
	}
	to := outlet.Open(ctx, s.GraceTime, out, s.env)
	defer to.Close()
	return s.receiver.run(ctx, to)
}

// Close implements component.Source.
func (s *Source) Close() error {
	if s.receiver == nil {
		return nil
	}
	return s.port.Close()
}
