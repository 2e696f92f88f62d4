package listen

import (
	"crypto/tls"
	"log/slog"

	"github.com/millrace/millrace/internal/pemfile"
	"github.com/millrace/millrace/pipelines/component"
)

// TLS is the tls block of a source that listens.
type TLS struct {
	CertFile     component.Path `hcl:"cert_file,required"`
	KeyFile      component.Path `hcl:"key_file"`
	ClientCAFile component.Path `hcl:"client_ca_file"`
}

func (t *TLS) files() pemfile.Server {
	return pemfile.Server{CertFile: string(t.CertFile), KeyFile: string(t.KeyFile), ClientCAFile: string(t.ClientCAFile)}
}

// Check reports files that can't be loaded.
func (t *TLS) Check(c component.Checker) {
	t.files().Check(func(attribute string, err error) {
		if attribute != "cert_file" || t.CertFile != "" { // a missing one is reported already
			c.Errorf("tls."+attribute, "%v", err)
		}
	})
}

// Config loads the files, and again when they change.
func (t *TLS) Config(log *slog.Logger) (*tls.Config, error) { return t.files().Config(log) }
