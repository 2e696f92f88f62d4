package componenttest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

// Identity writes a self-signed certificate for 127.0.0.1, and its key, to one file.
func Identity(t testing.TB) (component.Path, tls.Certificate) {
	t.Helper()
	return IdentityOf(t, new(x509.Certificate))
}

// IdentityOf is Identity for a certificate that has more in it, such as a subject.
func IdentityOf(t testing.TB, template *x509.Certificate) (component.Path, tls.Certificate) {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(rand.Reader)
	template.NotAfter, template.IPAddresses = time.Now().Add(time.Hour), []net.IP{net.IPv4(127, 0, 0, 1)}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	path := filepath.Join(t.TempDir(), "identity.pem")
	certificate, loadErr := tls.X509KeyPair(text, text)
	if err := errors.Join(keyErr, signErr, marshalErr, loadErr, os.WriteFile(path, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	return component.Path(path), certificate
}

// Trusting returns a pool that holds one of Identity's certificates.
func Trusting(certificate tls.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(certificate.Leaf)
	return pool
}
