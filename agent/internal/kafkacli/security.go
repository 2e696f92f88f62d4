package kafkacli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// readAccess reads only the properties that security.protocol calls for, so that the others count as unknown.
func readAccess(p *Properties) (access kafkaclient.Access) {
	protocol := p.Choice("security.protocol", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	if strings.HasPrefix(protocol, "sasl") {
		access.Login = readLogin(p)
	}
	if strings.HasSuffix(protocol, "ssl") {
		config := readTLS(p)
		access.TLS = func() (*tls.Config, error) { return config.Clone(), nil }
	}
	return access
}

func readLogin(p *Properties) *kafkaclient.Login {
	mechanism := strings.ToUpper(cmp.Or(p.trimmed("sasl.mechanism"), p.trimmed("sasl.mechanisms")))
	if mechanism != "" && !strings.HasPrefix(mechanism, "SCRAM") && mechanism != sarama.SASLTypePlaintext {
		p.Rejectf("sasl.mechanism %s is not supported; use one of %s", excerpt(mechanism), strings.Join(kafkaclient.Mechanisms, ", "))
		return nil
	}
	var entry jaasEntry
	var err error
	if text := p.trimmed("sasl.jaas.config"); text != "" {
		if entry, err = parseJAAS(text); err != nil {
			p.Rejectf("sasl.jaas.config: %w", err)
			return nil
		}
	} else if entry.username, entry.password = p.trimmed("sasl.username"), p.trimmed("sasl.password"); entry.username == "" {
		p.Rejectf("a SASL security.protocol needs sasl.jaas.config, or sasl.username and sasl.password")
		return nil
	}
	if mechanism == "" && entry.plain {
		mechanism = sarama.SASLTypePlaintext
	}
	login, err := kafkaclient.NewLogin(excerpt(mechanism), entry.username, entry.password)
	if mechanism == "" {
		p.Rejectf("set sasl.mechanism to one of %s", strings.Join(kafkaclient.Mechanisms, ", "))
	} else if err != nil {
		p.Rejectf("SASL: %w", err)
	}
	return login
}

func readTLS(p *Properties) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if config.RootCAs, err = readAuthorities(p); err != nil {
		p.Rejectf("%w", err)
	}
	if config.Certificates, err = readIdentity(p); err != nil {
		p.Rejectf("%w", err)
	}
	// Java's is empty and librdkafka's "none". People also write the quotes, which Java takes for a name.
	const algorithm = "ssl.endpoint.identification.algorithm"
	if value := strings.Trim(p.Text(algorithm, "https"), `"' `); value == "" || p.Choice(algorithm, "https", "none") == "none" {
		config.InsecureSkipVerify = true // for verifyChain to take its place
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config
}

// verifyChain is TLS's own verification without the host's name.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
