// Package http is the source that takes events from the bodies of HTTP requests.
//
// A request becomes one batch, so that a channel takes all of it or none, and is answered once
// that batch is safe.
package http

import (
	"net"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/internal/undecoded"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
)

// The values of format.
const (
	autoFormat  = "auto"
	linesFormat = "lines"
	jsonFormat  = "json"
)

// Type returns the source type "http".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "http",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.FileSettings

	Listen         string           `hcl:"listen"`
	Format         string           `hcl:"format" oneof:"auto,lines,json"`
	Token          *string          `hcl:"token"`
	TLS            *tlsblock.Server `hcl:"tls,block"`
	MaxRequestSize component.Size   `hcl:"max_request_size" min:"1KiB" max:"64MiB"`
	MaxConnections int              `hcl:"max_connections" min:"1" max:"1000000"`
	ReadTimeout    time.Duration    `hcl:"read_timeout" min:"10ms" max:"1h"`
	IdleTimeout    time.Duration    `hcl:"idle_timeout" min:"10ms" max:"24h"`
	FullTimeout    time.Duration    `hcl:"full_timeout" min:"10ms" max:"1h"`
	AckTimeout     time.Duration    `hcl:"ack_timeout" min:"10ms" max:"1h"`
}

func defaults() *settings {
	return &settings{
		FileSettings: lines.FileDefaults(), Listen: "127.0.0.1:8080", Format: autoFormat,
		MaxRequestSize: 16 << 20, MaxConnections: 1024,
		ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, FullTimeout: 2 * time.Second, AckTimeout: 20 * time.Second,
	}
}

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	listen.CheckAddress(c, listen.TCP, s.Listen)
	if s.TLS != nil {
		s.TLS.Check(c)
	}
	if s.Token != nil && (*s.Token == "" || strings.ContainsFunc(*s.Token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		c.Errorf("token", "a token is one word of printable ASCII; for one from a file, write chomp(file(...))")
	}
	host, _, err := net.SplitHostPort(s.Listen)
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	if err == nil && !local && s.Token == nil && (s.TLS == nil || s.TLS.ClientCAFile == "") && !undecoded.Any(c, "token", "tls.client_ca_file") {
		c.Warnf("listen", "whoever reaches this address can send events; set token, or client_ca_file in a tls block")
	}
}
