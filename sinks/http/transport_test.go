package http

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/sinks/internal/sinktest"
)

func TestRenewedTLSFilesEndAnOutage(t *testing.T) {
	for _, stale := range []string{"ca_file", "cert_file"} {
		t.Run(stale, func(t *testing.T) {
			right, certificate := componenttest.Identity(t)
			wrong, _ := componenttest.Identity(t)
			s := newServer(t, func(http.ResponseWriter, *http.Request, int, string) int { return 200 })
			s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: componenttest.Trusting(certificate)}
			s.StartTLS()
			files := map[string]string{"ca_file": string(right), "cert_file": string(right)}
			files[stale] = string(wrong)
			r := sinktest.Open(t, Type(), fmt.Sprintf("url = %q\nformat = \"text\"\ntls {\nca_file = %q\ncert_file = %q\n}", s.URL, files["ca_file"], files["cert_file"]))
			r.Run()
			r.Add(componenttest.Batch("a"))
			r.Await("a failure", func() bool { return r.Env.Status.Counters()["retried_batches"] > 0 })

			if err := os.WriteFile(files[stale], []byte("half written"), 0o600); err != nil {
				t.Fatal(err)
			}
			r.Await("a warning", func() bool { return strings.Contains(r.Log(), "the earlier ones still serve") })
			s.expect(t)

			renewed, _ := os.ReadFile(string(right)) // the delivery tells
			if err := os.WriteFile(files[stale], renewed, 0o600); err != nil {
				t.Fatal(err)
			}
			r.Await("the delivery", func() bool { return r.Unacked() == 0 })
			s.expect(t, "a")
		})
	}
}
