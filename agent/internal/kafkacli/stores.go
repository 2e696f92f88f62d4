package kafkacli

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/kafkacli/keystore"
)

// readAuthorities returns nil, for the system's, if no property names any.
func readAuthorities(p *Properties) (*x509.CertPool, error) {
	p.Choice("ssl.truststore.type", "jks", "pkcs12", "pem") // the content tells, as it does in Java for the first two
	data, from, err := gather(p, "ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem")
	password := p.trimmed("ssl.truststore.password")
	if err != nil || from == "" {
		return nil, err
	}
	certificates, err := keystore.Certificates(data, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, explainStore(err, "ssl.truststore.password"))
	}
	return poolOf(certificates), nil
}

// readIdentity returns the certificate to show, if there is one.
func readIdentity(p *Properties) ([]tls.Certificate, error) {
	p.Choice("ssl.keystore.type", "jks", "pkcs12", "pem")
	data, from, err := gather(p, "ssl.keystore.location", "ssl.keystore.certificate.chain", "ssl.keystore.key",
		"ssl.certificate.location", "ssl.certificate.pem", "ssl.key.location", "ssl.key.pem")
	password, keyPassword := p.trimmed("ssl.keystore.password"), p.trimmed("ssl.key.password")
	if err != nil || from == "" {
		return nil, err
	}
	key, chain, err := keystore.Identity(data, password, keyPassword)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, explainStore(err, "ssl.keystore.password"))
	}
	leaf := slices.IndexFunc(chain, func(c *x509.Certificate) bool {
		public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(c.PublicKey)
	})
	if leaf < 0 {
		return nil, fmt.Errorf("%s: no certificate belongs to the private key", from)
	}
	identity := tls.Certificate{PrivateKey: key, Certificate: [][]byte{chain[leaf].Raw}}
	for _, certificate := range chain {
		// A store may hold an authority twice, which Java's brokers refuse.
		if !slices.ContainsFunc(identity.Certificate, func(raw []byte) bool { return slices.Equal(raw, certificate.Raw) }) {
			identity.Certificate = append(identity.Certificate, certificate.Raw)
		}
	}
	return []tls.Certificate{identity}, nil
}

// gather joins what the properties hold: a file's content for a location, else their own text. from names those that are set.
func gather(p *Properties, names ...string) (data []byte, from string, err error) {
	var set []string
	for _, name := range names {
		value := p.trimmed(name)
		if value == "" {
			continue
		}
		content := []byte(value)
		if set = append(set, name); strings.HasSuffix(name, ".location") {
			var failure error
			if content, failure = readBounded(value); failure != nil {
				if withPath, ok := errors.AsType[*fs.PathError](failure); ok {
					failure = withPath.Err
				}
				err = errors.Join(err, fmt.Errorf("%s: %s: %w", name, excerpt(value), failure))
			}
		}
		data = append(data, content...)
	}
	return data, strings.Join(set, " and "), err
}

func explainStore(err error, passwordProperty string) error {
	switch {
	case errors.Is(err, keystore.ErrPassword):
		return fmt.Errorf("%s is missing or wrong", passwordProperty)
	case errors.Is(err, keystore.ErrKeyPassword):
		return fmt.Errorf("ssl.key.password is missing or wrong, or %w", err)
	}
	return err
}
