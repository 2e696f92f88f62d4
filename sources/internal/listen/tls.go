package listen

import (
	"crypto/tls"

	"github.com/millrace/millrace/internal/pemfile"
	"github.com/millrace/millrace/pipelines/component"
)

// TLS is the tls block of a source that listens.
type TLS struct {
	CertFile     component.Path `hcl:"cert_file,required"`
	KeyFile      component.Path `hcl:"key_file"`
	ClientCAFile component.Path `hcl:"client_ca_file"`
}

// Check reports files that can't be loaded.
func (t *TLS) Check(c component.Checker) {
	if _, err := pemfile.Certificate(string(t.CertFile), string(t.KeyFile)); err != nil && t.CertFile != "" {
		c.Errorf("tls.cert_file", "%v", err)
	}
	if _, err := pemfile.Authorities(string(t.ClientCAFile)); err != nil {
		c.Errorf("tls.client_ca_file", "%v", err)
	}
}

// Config loads the files.
func (t *TLS) Config() (*tls.Config, error) {
	certificate, err := pemfile.Certificate(string(t.CertFile), string(t.KeyFile))
	if err != nil {
		return nil, err
	}
	// Senders seldom read. One that closes with a ticket unread resets the connection, and so
	// discards what it has yet to transmit.
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if config.ClientCAs, err = pemfile.Authorities(string(t.ClientCAFile)); config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}
