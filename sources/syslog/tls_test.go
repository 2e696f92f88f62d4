package syslog

import (
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/tlsblock"
)

func (r *rig) dialTLS(server tls.Certificate, own ...tls.Certificate) net.Conn {
	return tls.Client(r.dial(), &tls.Config{RootCAs: componenttest.Trusting(server), ServerName: "127.0.0.1", Certificates: own})
}

func TestTLSCarriesMessagesUpToTheStop(t *testing.T) {
	file, server := componenttest.Identity(t)
	r := start(t, func(s *settings) { s.TLS = &tlsblock.Server{CertFile: file, KeyFile: file} })
	body := strings.Repeat("y", 999)
	want := slices.Repeat([]string{body}, 3000)
	conn := r.send(r.dialTLS(server), strings.Repeat(counted("<13>"+body), len(want)))
	r.expectBodies(want...)
	r.send(conn, "unterminated")
	r.stop()
	r.expectBodies(append(want, "unterminated")...)
}

func TestTLSRefusesSendersThatItCannotVerify(t *testing.T) {
	file, server := componenttest.Identity(t)
	clientFile, client := componenttest.Identity(t)
	_, stranger := componenttest.Identity(t)
	r := start(t, func(s *settings) { s.TLS = &tlsblock.Server{CertFile: file, ClientCAFile: clientFile} })
	for i, conn := range []net.Conn{r.dialTLS(server), r.dialTLS(server, stranger), r.dial()} {
		_, _ = conn.Write([]byte("<13>refused\n")) // the refusal may come before or after
		r.awaitCounter("failed_handshakes", i+1)
	}
	r.expectLog("a TLS handshake failed")
	r.send(r.dialTLS(server, client), "<13>welcome\n")
	r.expectBodies("welcome")
}

func TestASilentHandshakeTimesOut(t *testing.T) {
	file, _ := componenttest.Identity(t)
	r := start(t, func(s *settings) { s.TLS, s.HandshakeTimeout = &tlsblock.Server{CertFile: file}, 10*time.Millisecond })
	r.dial()
	r.expectLog("i/o timeout")
}
