package tlsblock

import (
	"crypto/tls"
	"log/slog"

	"github.com/millrace/millrace/internal/pemfile"
	"github.com/millrace/millrace/pipelines/component"
)

// Server names the certificate to show, and the authorities whose clients are let in.
type Server struct {
	CertFile     component.Path `hcl:"cert_file,required"`
	KeyFile      component.Path `hcl:"key_file"`
	ClientCAFile component.Path `hcl:"client_ca_file"`
}

func (t *Server) files() pemfile.Server {
	return pemfile.Server{CertFile: string(t.CertFile), KeyFile: string(t.KeyFile), ClientCAFile: string(t.ClientCAFile)}
}

// Check reports files that can't be loaded.
func (t *Server) Check(c component.Checker) {
	t.files().Check(func(attribute string, err error) {
		if attribute != "cert_file" || t.CertFile != "" { // a missing one is reported already
			c.Errorf("tls."+attribute, "%v", err)
		}
	})
}

// Config loads the files, and again when they change.
func (t *Server) Config(log *slog.Logger) (*tls.Config, error) { return t.files().Config(log) }
