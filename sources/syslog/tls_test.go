package syslog

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

// newIdentity writes a self-signed certificate for 127.0.0.1, and its key, to one file.
func newIdentity(t *testing.T) (component.Path, tls.Certificate) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	path := filepath.Join(t.TempDir(), "identity.pem")
	must(t, os.WriteFile(path, text, 0o600))
	certificate, err := tls.X509KeyPair(text, text)
	must(t, err)
	return component.Path(path), certificate
}

func (r *rig) dialTLS(server tls.Certificate, own ...tls.Certificate) net.Conn {
	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	return tls.Client(r.dial(), &tls.Config{RootCAs: roots, ServerName: "127.0.0.1", Certificates: own})
}

func TestTLSCarriesMessagesUpToTheStop(t *testing.T) {
	file, server := newIdentity(t)
	r := start(t, func(s *settings) { s.TLS = &tlsSettings{CertFile: file, KeyFile: file} })
	body := strings.Repeat("y", 999)
	want := slices.Repeat([]string{body}, 3000)
	conn := r.send(r.dialTLS(server), strings.Repeat(counted("<13>"+body), len(want)))
	r.expectBodies(want...)
	r.send(conn, "unterminated")
	r.stop()
	r.expectBodies(append(want, "unterminated")...)
}

func TestTLSRefusesSendersThatItCannotVerify(t *testing.T) {
	file, server := newIdentity(t)
	clientFile, client := newIdentity(t)
	_, stranger := newIdentity(t)
	r := start(t, func(s *settings) { s.TLS = &tlsSettings{CertFile: file, ClientCAFile: clientFile} })
	for i, conn := range []net.Conn{r.dialTLS(server), r.dialTLS(server, stranger), r.dial()} {
		_, _ = conn.Write([]byte("<13>refused\n")) // the refusal may come before or after
		r.awaitCounter("failed_handshakes", i+1)
	}
	r.expectLog("a TLS handshake failed")
	r.send(r.dialTLS(server, client), "<13>welcome\n")
	r.expectBodies("welcome")
}

func TestASilentHandshakeTimesOut(t *testing.T) {
	file, _ := newIdentity(t)
	r := start(t, func(s *settings) { s.TLS, s.HandshakeTimeout = &tlsSettings{CertFile: file}, 10*time.Millisecond })
	r.dial()
	r.expectLog("i/o timeout")
}
