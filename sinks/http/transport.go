package http

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/millrace/millrace/internal/tlsblock"
)

// lookInterval is how long requests that succeed go without a look at the TLS files.
const lookInterval = time.Second

// transport follows renewals of the TLS files. It is for one goroutine.
type transport struct {
	*http.Transport
	files *tlsblock.Client
	log   *slog.Logger

	stamp    string
	nextLook time.Time
}

func newTransport(files *tlsblock.Client, log *slog.Logger) (*transport, error) {
	t := &transport{files: files, log: log, stamp: files.Stamp()}
	return t, t.load()
}

func (t *transport) load() error {
	config, err := t.files.Config()
	if err != nil {
		return err
	}
	if t.Transport != nil {
		t.CloseIdleConnections()
	}
	t.Transport = http.DefaultTransport.(*http.Transport).Clone()
	t.MaxResponseHeaderBytes, t.TLSClientConfig = answerBytes, config
	return nil
}

// RoundTrip looks at the files again right after a request that failed, since a renewal may be the cure.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if now := time.Now(); !now.Before(t.nextLook) {
		t.nextLook = now.Add(lookInterval)
		t.renew()
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		t.nextLook = time.Time{}
	}
	return response, err
}

// renew keeps the old files while the new ones can't be loaded, as between writing a certificate and its key.
func (t *transport) renew() {
	stamp := t.files.Stamp()
	if stamp == t.stamp {
		return
	}
	t.stamp = stamp
	if err := t.load(); err != nil {
		t.log.Warn("the TLS files have changed and cannot be loaded, so the earlier ones still serve", "error", err)
	} else {
		t.log.Info("loaded renewed TLS files")
	}
}
