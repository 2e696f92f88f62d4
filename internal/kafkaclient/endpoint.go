package kafkaclient

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/internal/undecoded"
	"github.com/millrace/millrace/pipelines/component"
)

// Endpoint is the settings with which a sink or a source reaches its brokers.
type Endpoint struct {
	Brokers []string   `hcl:"brokers"`
	SASL    *SASLBlock `hcl:"sasl,block"`
	TLS     *TLSBlock  `hcl:"tls,block"`
}

// SASLBlock is a login.
type SASLBlock struct {
	Mechanism string  `hcl:"mechanism" oneof:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"`
	Username  *string `hcl:"username,required"`
	Password  *string `hcl:"password,required"`
}

// SetDefaults chooses PLAIN.
func (s *SASLBlock) SetDefaults() { s.Mechanism = sarama.SASLTypePlaintext }

// TLSBlock turns TLS on. The name to verify is that of each broker's address, unless ServerName is set.
type TLSBlock struct {
	tlsblock.Client
	ServerName string `hcl:"server_name"`
}

func (t *TLSBlock) config() (*tls.Config, error) {
	config, err := t.Config()
	if err == nil {
		config.ServerName = t.ServerName
	}
	return config, err
}

// CheckEndpoint is part of the block's Check. purpose is "send to" or "read from".
func (e *Endpoint) CheckEndpoint(c component.Checker, purpose string) {
	switch {
	case undecoded.Any(c, "brokers"):
	case e.Brokers == nil && !c.HasBroker():
		c.Errorf("brokers", `there is no broker to %s: set brokers = ["host:9092"], or add a broker {} block`, purpose)
	case e.Brokers != nil && len(e.Brokers) == 0:
		c.Errorf("brokers", "list at least one broker, or leave brokers out to use the bundled one")
	case e.Brokers == nil:
		const needless = "the bundled broker needs no %[1]s block from its own agent: remove the block, or set brokers"
		if e.SASL != nil {
			c.Errorf("sasl", needless, "sasl")
		}
		if e.TLS != nil {
			c.Errorf("tls", needless, "tls")
		}
		return
	}
	for _, address := range e.Brokers {
		if err := CheckAddress(address); err != nil {
			c.Errorf("brokers", "%v", err)
		}
	}
	if e.SASL != nil {
		e.SASL.check(c)
		if e.TLS == nil && e.SASL.Mechanism == sarama.SASLTypePlaintext && slices.ContainsFunc(e.Brokers, isRemote) {
			c.Warnf("sasl", "PLAIN sends the password unencrypted; add a tls block, or use SCRAM")
		}
	}
	if e.TLS != nil {
		if _, err := e.TLS.config(); err != nil {
			c.Errorf("tls", "%v", err)
		}
		if _, _, err := net.SplitHostPort(e.TLS.ServerName); err == nil {
			c.Errorf("tls.server_name", "give the name in the brokers' certificates alone, with no port")
		}
	}
}

func (s *SASLBlock) check(c component.Checker) {
	if s.Username != nil {
		err := CheckCredential("username", *s.Username)
		if err == nil && strings.ContainsAny(*s.Username, "\r\n") {
			err = errors.New("a username has no line end; for one from a file, write chomp(file(...))")
		}
		if err != nil {
			c.Errorf("sasl.username", "%v", err)
		}
	}
	if s.Password != nil {
		if err := CheckCredential("password", strings.TrimRight(*s.Password, "\r\n")); err != nil {
			c.Errorf("sasl.password", "%v", err)
		}
	}
}

func isRemote(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// Cluster is for settings that have passed their checks. It connects to nothing yet.
func (e *Endpoint) Cluster(env component.Env) (_ *Cluster, err error) {
	if e.Brokers == nil {
		return Bundled(env.DialBroker).Cluster([]string{env.Broker}, nil), nil
	}
	var access Access
	if e.TLS != nil {
		access.TLS = e.TLS.config
	}
	if e.SASL != nil {
		access.Login, err = NewLogin(e.SASL.Mechanism, *e.SASL.Username, *e.SASL.Password)
	}
	return access.Cluster(e.Brokers, nil), err
}
