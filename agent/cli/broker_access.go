package cli

import (
	"crypto/x509"
	"net"
	"os"
	"strings"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/pemfile"
	"github.com/millrace/millrace/internal/undecoded"
	"github.com/millrace/millrace/pipelines/component"
)

// The blocks within a broker block that say who may connect, and do what.

type listenerSettings struct {
	Listen    string        `hcl:"listen,required"`
	Advertise string        `hcl:"advertise"`
	SASL      *saslSettings `hcl:"sasl,block"`
	TLS       *tlsSettings  `hcl:"tls,block"`
}

type saslSettings struct {
	Users      map[string]string `hcl:"users"`
	Mechanisms []string          `hcl:"mechanisms"`
}

type aclSettings struct {
	SuperUsers   []string `hcl:"super_users"`
	AllowIfNoACL bool     `hcl:"allow_if_no_acl"`
}

type tlsSettings struct {
	CertFile     component.Path `hcl:"cert_file,required"`
	KeyFile      component.Path `hcl:"key_file"`
	ClientCAFile component.Path `hcl:"client_ca_file"`
	Principal    string         `hcl:"principal"`
}

func (t *tlsSettings) config() *broker.TLS {
	if t == nil {
		return nil
	}
	return &broker.TLS{CertFile: string(t.CertFile), KeyFile: string(t.KeyFile), ClientCAFile: string(t.ClientCAFile), Principal: t.Principal}
}

// check warns of what starts and then does not do as meant. The broker itself reports files that it can't load.
func (t *tlsSettings) check(c component.Checker, prefix, advertised string) {
	if t == nil {
		return
	}
	if t.Principal != "" && t.ClientCAFile == "" && !undecoded.Any(c, prefix+"client_ca_file") {
		c.Warnf(prefix+"principal", "without client_ca_file, no client is asked for a certificate")
	}
	certificate, err := pemfile.Certificate(string(t.CertFile), string(t.KeyFile))
	if err != nil {
		return
	}
	// It stands for its own authority, since only the clients know whom they trust.
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), DNSName: advertisedHost(advertised)}
	options.Roots.AddCert(certificate.Leaf)
	if _, err := certificate.Leaf.Verify(options); err != nil {
		c.Warnf(prefix+"cert_file", "clients that are sent to %q will refuse this certificate: %v", options.DNSName, err)
	}
}

// accessBehind returns the attributes whose absence the broker warns of at another.
func (s *brokerSettings) accessBehind(attribute string) []string {
	if prefix, isListen := strings.CutSuffix(attribute, "listen"); isListen {
		return []string{prefix + "tls.client_ca_file", prefix + "sasl.mechanisms"}
	}
	if attribute != "acl" {
		return nil
	}
	all := []string{"acl.super_users", "acl.allow_if_no_acl", "tls.client_ca_file"}
	for name := range s.Listeners {
		all = append(all, "listener."+name+".tls.client_ca_file")
	}
	return all
}

// advertisedHost is empty if it can't be told.
func advertisedHost(address string) string {
	host, _, err := net.SplitHostPort(address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		host, _ = os.Hostname()
	}
	return host
}
