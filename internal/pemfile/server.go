package pemfile

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// Server is the files of a port that takes TLS. With ClientCAFile, every client must show a certificate.
type Server struct {
	CertFile, KeyFile, ClientCAFile string
}

// Check reports each file that can't be loaded, by its attribute in a tls block.
func (s Server) Check(problem func(attribute string, err error)) {
	if _, err := Certificate(s.CertFile, s.KeyFile); err != nil {
		problem("cert_file", err)
	}
	if _, err := Authorities(s.ClientCAFile); err != nil {
		problem("client_ca_file", err)
	}
}

// Config loads the files now, and again at the first handshake after one has changed. While the new
// ones can't be loaded, as between writing a certificate and its key, the old ones serve.
func (s Server) Config(log *slog.Logger) (*tls.Config, error) {
	var mu sync.Mutex
	seen := s.stamp()
	current, err := s.load()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		if now := s.stamp(); now != seen {
			seen = now
			if renewed, err := s.load(); err != nil {
				log.Warn("the TLS files have changed and cannot be loaded, so the earlier ones still serve", "cert_file", s.CertFile, "error", err)
			} else {
				current = renewed
				s.reportRenewal(log, renewed.Certificates[0].Leaf)
			}
		}
		return current, nil
	}}, err
}

func (s Server) reportRenewal(log *slog.Logger, leaf *x509.Certificate) {
	if now := time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		log.Warn("the renewed certificate is not valid now, so clients refuse it", "cert_file", s.CertFile, "from", leaf.NotBefore, "expires", leaf.NotAfter)
		return
	}
	log.Info("loaded renewed TLS files", "cert_file", s.CertFile, "expires", leaf.NotAfter)
}

func (s Server) load() (*tls.Config, error) {
	certificate, err := Certificate(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, err
	}
	// A ticket would outlast a change of the authorities. And a sender of logs that closes with one
	// unread resets the connection, which discards what it has yet to transmit.
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if config.ClientCAs, err = Authorities(s.ClientCAFile); config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}

func (s Server) stamp() string { return Stamp(s.CertFile, s.KeyFile, s.ClientCAFile) }

// Stamp changes with the files' content, since a renewal need change neither their size nor their time.
func Stamp(files ...string) (stamp string) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		stamp += fmt.Sprint(sha256.Sum256(text), err)
	}
	return stamp
}
