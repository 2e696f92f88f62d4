package syslog

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/millrace/millrace/pipelines/component"
)

type tlsSettings struct {
	CertFile     component.Path `hcl:"cert_file,required"`
	KeyFile      component.Path `hcl:"key_file"`
	ClientCAFile component.Path `hcl:"client_ca_file"`
}

func (t *tlsSettings) check(c component.Checker) {
	if _, err := t.certificate(); err != nil && t.CertFile != "" {
		c.Errorf("tls.cert_file", "%v", err)
	}
	if _, err := t.clientCAs(); err != nil {
		c.Errorf("tls.client_ca_file", "%v", err)
	}
}

func (t *tlsSettings) config() (*tls.Config, error) {
	certificate, err := t.certificate()
	if err != nil {
		return nil, err
	}
	// Senders seldom read. One that closes with a ticket unread resets the connection, and so
	// discards what it has yet to transmit.
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if config.ClientCAs, err = t.clientCAs(); config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}

func (t *tlsSettings) certificate() (tls.Certificate, error) {
	keyFile := t.KeyFile
	if keyFile == "" {
		keyFile = t.CertFile
	}
	certificate, err := tls.LoadX509KeyPair(string(t.CertFile), string(keyFile))
	if err != nil {
		err = fmt.Errorf("load the certificate and its key: %w", err)
	}
	return certificate, err
}

// clientCAs returns nil where senders need no certificate.
func (t *tlsSettings) clientCAs() (*x509.CertPool, error) {
	if t.ClientCAFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(string(t.ClientCAFile))
	if err != nil {
		return nil, fmt.Errorf("load the senders' authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", t.ClientCAFile)
	}
	return pool, nil
}
