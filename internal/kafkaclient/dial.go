package kafkaclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/system"
)

// dialTimeout includes TLS's handshake.
const dialTimeout = 10 * time.Second

// starting is the other reason for a hang-up before any answer.
const starting = "If not, the broker may be waiting to join its cluster: see its log"

// tlsAlert begins what a Java broker answers to plain text on a TLS port. No response is that long.
var tlsAlert = []byte{21, 3}

// Dial connects, with TLS if that is set, until Close or until ctx ends. It does not log in.
func (a Access) Dial(ctx context.Context, addr string) (net.Conn, error) {
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := a.connect(dialling, addr)
	if err != nil {
		return nil, err
	}
	// Closing the socket is prompt, where TLS would first try to say goodbye.
	c := &conn{Conn: socket, socket: socket, access: a, unbind: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	if a.TLS != nil {
		if c.Conn, err = a.secure(dialling, socket, addr); err != nil {
			_ = c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (a Access) connect(ctx context.Context, addr string) (net.Conn, error) {
	if a.bundled != nil {
		return a.bundled(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (a Access) secure(ctx context.Context, socket net.Conn, addr string) (net.Conn, error) {
	config, err := a.TLS()
	if err != nil {
		return nil, err
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // it has been dialled
	}
	if len(config.Certificates) > 0 {
		// Go would hold back one from an authority that the broker does not list, which then says that it got none.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
	}
	secured := tls.Client(socket, config)
	switch err := secured.HandshakeContext(ctx); {
	case err == nil:
		return secured, nil
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, denial("the broker's certificate is not trusted: " + errors.Unwrap(err).Error() + missingAuthority(err))
	case hungUp(err) || errors.As(err, new(tls.RecordHeaderError)):
		return nil, HangUp{"the server did not answer the TLS handshake; is that a listener without TLS? " + starting, err}
	default:
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
}

// missingAuthority ends a message with the issuer that could not be found, if that is what went wrong.
func missingAuthority(err error) string {
	unknown, ok := errors.AsType[x509.UnknownAuthorityError](err)
	if !ok || unknown.Cert == nil {
		return ""
	}
	return fmt.Sprintf("; its issuer is %.200q: trust that authority here, or add an intermediate one to the broker's certificate file", unknown.Cert.Issuer)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, system.ErrReset) || errors.Is(err, system.ErrBrokenConnection)
}

// conn says what an early hang-up may mean, since that is all a broker tells a client that lacks TLS or SASL. Each
// request must come in one Write, and the first is ApiVersions, which needs no login.
type conn struct {
	net.Conn
	socket net.Conn
	access Access
	unbind func() bool

	requests atomic.Int64
	produced atomic.Bool
	heard    atomic.Bool
}

func (c *conn) Write(p []byte) (int, error) {
	if c.requests.Add(1) == 2 && len(p) >= 6 {
		c.produced.Store(kmsg.Key(binary.BigEndian.Uint16(p[4:])) == kmsg.Produce)
	}
	n, err := c.Conn.Write(p)
	return n, c.interpret(err)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.heard.Swap(true) && bytes.HasPrefix(p[:n], tlsAlert) {
		return 0, HangUp{"the listener needs TLS, and this client has none", io.EOF}
	}
	return n, c.interpret(err)
}

func (c *conn) interpret(err error) error {
	switch {
	case err == nil || c.access.bundled != nil:
	case !hungUp(err):
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && !c.heard.Load() {
			return HangUp{fmt.Sprintf("the broker refused this client's certificate, or its lack of one (%v)", alert.Err), io.EOF}
		}
	case !c.heard.Load() && c.access.TLS == nil:
		return HangUp{"the server closed the connection; does that listener need TLS? " + starting, err}
	case !c.heard.Load():
		return HangUp{"the server closed the connection; does that listener need a client certificate that it trusts? " + starting, err}
	// A produce follows a lookup that got through, and has other reasons to be hung up on.
	case c.requests.Load() == 2 && c.access.Login == nil && !c.produced.Load():
		return HangUp{"the broker closed the connection at the first request; does that listener need a SASL login?", err}
	}
	return err
}

func (c *conn) Close() error {
	c.unbind()
	return c.socket.Close()
}

// HangUp is the end of a connection before it was of any use, with the likely cause.
type HangUp struct {
	cause string
	err   error
}

func (h HangUp) Error() string { return h.cause }
func (h HangUp) Unwrap() error { return h.err }
