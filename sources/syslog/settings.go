// Package syslog is the source that receives syslog messages over TCP, TLS, UDP or a Unix socket.
//
// A receiver (streams.go, datagrams.go) finds the messages in what arrives, and gives them to a
// worker (worker.go), which reads their headers, decodes them and gathers them into a batch
// (draft.go). Workers own the large buffers and are few, so a connection costs little memory.
package syslog

import (
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strconv"
	"time"
	_ "time/tzdata" // time_zone must work on hosts without a zone database

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

// The values of protocol and of body.
const (
	overTCP  = "tcp"
	overUDP  = "udp"
	overUnix = "unix"

	messageBody = "message"
	rawBody     = "raw"
)

// maxSocketPathBytes is the room in a Unix socket's address on Linux.
const maxSocketPathBytes = 107

// Type returns the source type "syslog".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "syslog",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.Settings

	Listen           string         `hcl:"listen,required"`
	Protocol         string         `hcl:"protocol" oneof:"tcp,udp,unix,tls"`
	TLS              *tlsSettings   `hcl:"tls,block"`
	TimeZone         string         `hcl:"time_zone"`
	Body             string         `hcl:"body" oneof:"message,raw"`
	MaxConnections   int            `hcl:"max_connections" min:"1" max:"1000000"`
	IdleTimeout      time.Duration  `hcl:"idle_timeout" min:"0s"`
	HandshakeTimeout time.Duration  `hcl:"handshake_timeout" min:"10ms" max:"10m"`
	ReceiveBuffer    component.Size `hcl:"receive_buffer" min:"4KiB" max:"512MiB"`
	SocketMode       string         `hcl:"socket_mode"`
}

func defaults() *settings {
	return &settings{
		Settings: lines.Defaults(), Protocol: overTCP, TimeZone: "Local", Body: messageBody,
		MaxConnections: 1024, IdleTimeout: time.Hour, HandshakeTimeout: 10 * time.Second,
		ReceiveBuffer: 16 << 20, SocketMode: "0666",
	}
}

// CannotReplay marks the source as a component.Ephemeral.
func (*settings) CannotReplay() {}

func (s *settings) Check(c component.Checker) {
	s.CheckMessages(c)
	if s.Protocol == "tls" { // let through to here, since the nearest word, "tcp", would be bad advice
		c.Errorf("protocol", `TLS is protocol = "tcp" with a block: tls { cert_file = "..." }`)
	}
	if s.Protocol == overUnix {
		s.checkPath(c)
	} else {
		s.checkAddress(c)
	}
	if _, err := time.LoadLocation(s.TimeZone); err != nil || s.TimeZone == "" {
		c.Errorf("time_zone", `%q is no time zone; write it as "Asia/Shanghai", "UTC" or "Local"`, s.TimeZone)
	}
	if _, err := s.socketMode(); err != nil {
		c.Errorf("socket_mode", "%v", err)
	}
	switch {
	case s.TLS == nil:
	case s.Protocol != overTCP:
		c.Errorf("protocol", `a tls block needs protocol = "tcp"`)
	default:
		s.TLS.check(c)
	}
}

func (s *settings) checkAddress(c component.Checker) {
	host, portText, err := net.SplitHostPort(s.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil || portErr != nil:
		c.Errorf("listen", `%q is no address; write it as "127.0.0.1:5140", or ":5140" for all interfaces. A path needs protocol = "unix"`, s.Listen)
	case port != 0:
		if net.ParseIP(host).IsUnspecified() {
			host = ""
		}
		c.Claim("listen", fmt.Sprintf("the %s address %s", s.Protocol, net.JoinHostPort(host, strconv.Itoa(int(port)))))
	}
}

func (s *settings) checkPath(c component.Checker) {
	switch path := filepath.Clean(s.Listen); {
	case !filepath.IsAbs(path):
		c.Errorf("listen", `a Unix socket needs an absolute path, such as "/run/millrace/syslog.sock"`)
	case len(path) > maxSocketPathBytes:
		c.Errorf("listen", "the path %s has %d bytes, and a socket's can have at most %d", path, len(path), maxSocketPathBytes)
	default:
		c.Claim("listen", "the socket "+path)
	}
}

func (s *settings) socketMode() (fs.FileMode, error) {
	mode, err := strconv.ParseUint(s.SocketMode, 8, 9)
	if err != nil {
		return 0, fmt.Errorf(`%q is no file mode; write it in octal, as "0660"`, s.SocketMode)
	}
	return fs.FileMode(mode), nil
}
