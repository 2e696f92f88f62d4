package cli

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/agent/internal/console"
	"github.com/millrace/millrace/agent/internal/monitor"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/internal/undecoded"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
)

const (
	maxMonitorUsers  = 1000
	maxUserBytes     = 255
	maxPasswordBytes = 4096
)

// monitorSettings is the monitor block.
type monitorSettings struct {
	Listen string            `hcl:"listen"`
	Users  map[string]string `hcl:"users"`
	Pprof  bool              `hcl:"pprof"`
	TLS    *tlsblock.Server  `hcl:"tls,block"`
}

func newMonitorSettings() component.Opener[pipelines.Monitor] {
	return &monitorSettings{Listen: "127.0.0.1:8048"}
}

// passwords drops the line end of one that came from a file, as the broker does.
func (s *monitorSettings) passwords() map[string]string {
	all := map[string]string{}
	for name, password := range s.Users {
		all[name] = strings.TrimRight(strings.TrimPrefix(password, "\ufeff"), "\r\n")
	}
	return all
}

func (s *monitorSettings) Check(c component.Checker) {
	s.checkListen(c)
	s.checkUsers(c)
	if s.TLS != nil {
		s.TLS.Check(c)
	}
}

func (s *monitorSettings) checkListen(c component.Checker) {
	host, portText, _ := net.SplitHostPort(s.Listen)
	port, err := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil:
		c.Errorf("listen", `this is no address; write it as "127.0.0.1:8048", or ":8048" for all interfaces`)
		return
	case monitor.IsLoopback(host), undecoded.Any(c, "users"):
	case len(s.Users) == 0:
		c.Errorf("listen", `beyond loopback the monitor needs a login, since it shows events: add users = { admin = env("CONSOLE_PASSWORD") }`)
	case s.TLS == nil:
		c.Warnf("listen", "passwords and events cross the network unencrypted; add a tls block")
	}
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	if port != 0 {
		c.Claim("listen", "the tcp address "+net.JoinHostPort(host, strconv.Itoa(int(port))))
	}
}

func (s *monitorSettings) checkUsers(c component.Checker) {
	if len(s.Users) > maxMonitorUsers {
		c.Errorf("users", "there are %d users, and the limit is %d", len(s.Users), maxMonitorUsers)
		return
	}
	passwords := s.passwords()
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		switch password := passwords[name]; {
		case name == "" || len(name) > maxUserBytes || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl):
			// It is not quoted, for "name:password" may have been written there.
			c.Errorf("users", "a user's name has 1 to %d bytes, and no colon or control character", maxUserBytes)
		case strings.TrimSpace(password) == "" || len(password) > maxPasswordBytes || strings.ContainsFunc(password, unicode.IsControl):
			c.Errorf("users", "the password of %q must be one line of 1 to %d bytes, and not blank", name, maxPasswordBytes)
		}
	}
}

func (s *monitorSettings) Open(env component.Env) (_ pipelines.Monitor, err error) {
	config := monitor.Config{Listen: s.Listen, Users: s.passwords(), Pprof: s.Pprof, Version: currentVersion(), Log: env.Log}
	if s.TLS != nil {
		if config.TLS, err = s.TLS.Config(env.Log); err != nil {
			return nil, err
		}
	}
	server, err := monitor.Listen(config)
	if err != nil {
		return nil, err
	}
	return &runningMonitor{server: server, log: env.Log}, nil
}

type runningMonitor struct {
	server  *monitor.Server
	log     *slog.Logger
	console *console.Console // nil until Watch
}

func (m *runningMonitor) Watch(p live.Pipeline) {
	viewer := brokerview.New(p)
	m.console = console.New(p, viewer, m.log)
	m.server.Serve(monitor.Subject{Pipeline: p, Viewer: viewer, Console: m.console})
}

func (m *runningMonitor) Close() error {
	m.server.Close()
	if m.console != nil {
		m.console.Close()
	}
	return nil
}
