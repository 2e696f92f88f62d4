package syslog

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestCheckExplainsMistakes(t *testing.T) {
	for want, change := range map[string]func(*settings){
		"claim listen: the tcp address :514":   func(s *settings) { s.Listen = "0.0.0.0:514" },
		"claim listen: the socket /a/b":        unixAt("/a//b"),
		`error listen: "514" is no address`:    func(s *settings) { s.Listen = "514" },
		`error listen: ":99999" is no address`: func(s *settings) { s.Listen = ":99999" },
		"needs an absolute path":               unixAt("b"),
		"can have at most 107":                 unixAt("/" + strings.Repeat("a", 107)),
		"error time_zone":                      func(s *settings) { s.TimeZone = "Beijing" },
		"error socket_mode":                    func(s *settings) { s.SocketMode = "rw" },
		"error charset: messages can't be in":  func(s *settings) { s.Charset = "UTF-16" },
		"error protocol: a tls block needs":    func(s *settings) { s.Protocol, s.TLS = listen.UDP, &tlsblock.Server{} },
		"error tls.cert_file: load":            func(s *settings) { s.TLS = &tlsblock.Server{CertFile: "missing.pem"} },
		"settings.go holds no PEM certificate": func(s *settings) { s.TLS = &tlsblock.Server{ClientCAFile: "settings.go"} },
	} {
		s, c := defaults(), new(sourcetest.Checker)
		s.Listen = "127.0.0.1:0"
		change(s)
		if s.Check(c); !strings.Contains(c.String(), want) || strings.Count(c.String(), "\n") != 1 {
			t.Errorf("got %q, want only %q", c.String(), want)
		}
	}
}

func TestATakenPortFailsOpenExceptWithOnce(t *testing.T) {
	var p sourcetest.Pipeline
	s, env := defaults(), p.Env()
	s.Listen = open(t, unchanged).source.Addr().String()
	if _, err := s.Open(env); err == nil || !strings.Contains(err.Error(), "can't receive syslog on "+s.Listen) {
		t.Errorf("got %v", err)
	}
	env.Once = true
	once, err := s.Open(env)
	must(t, err)
	must(t, once.Run(t.Context(), &p))
	must(t, once.Close())
}
