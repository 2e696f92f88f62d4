// Package tlsblock holds the tls blocks of components that connect, and of those that listen.
package tlsblock

import (
	"crypto/tls"
	"errors"

	"github.com/millrace/millrace/internal/pemfile"
	"github.com/millrace/millrace/pipelines/component"
)

// Client names the authorities to trust, in place of the system's, and the certificate to show.
type Client struct {
	CAFile   component.Path `hcl:"ca_file"`
	CertFile component.Path `hcl:"cert_file"`
	KeyFile  component.Path `hcl:"key_file"`
}

// Config reads the files as they are now. A nil Client has none.
func (c *Client) Config() (_ *tls.Config, err error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c == nil {
		return config, nil
	}
	if config.RootCAs, err = pemfile.Authorities(string(c.CAFile)); err != nil {
		return nil, err
	}
	if c.CertFile != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], err = pemfile.Certificate(string(c.CertFile), string(c.KeyFile))
	} else if c.KeyFile != "" {
		err = errors.New("key_file needs cert_file")
	}
	return config, err
}

// Stamp changes when one of the files does.
func (c *Client) Stamp() string {
	if c == nil {
		return ""
	}
	return pemfile.Stamp(string(c.CAFile), string(c.CertFile), string(c.KeyFile))
}
