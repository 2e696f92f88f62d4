package cli

import (
	"github.com/millrace/millrace/broker"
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
