// Package syslog is the source that receives syslog messages over TCP, TLS, UDP or a Unix socket.
//
// Package listen receives. The source (source.go) finds the messages in that, and gives them to a
// worker (worker.go), which reads their headers, decodes them and gathers them into a batch
// (draft.go). Workers own the large buffers and are few, so a connection costs little memory.
package syslog

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"
	_ "time/tzdata" // time_zone must work on hosts without a zone database

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
)

// The values of body.
const (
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

// listening lets a second Settings be embedded.
type listening = listen.Settings

type settings struct {
	lines.Settings
	listening

	Listen     string `hcl:"listen,required"`
	Protocol   string `hcl:"protocol" oneof:"tcp,udp,unix,tls"`
	TimeZone   string `hcl:"time_zone"`
	Body       string `hcl:"body" oneof:"message,raw"`
	SocketMode string `hcl:"socket_mode"`
}

func defaults() *settings {
	return &settings{
		Settings: lines.Defaults(), listening: listen.Defaults(),
		Protocol: listen.TCP, TimeZone: "Local", Body: messageBody, SocketMode: "0666",
	}
}

func (s *settings) Check(c component.Checker) {
	s.CheckMessages(c)
	s.CheckTLS(c, s.Protocol)
	switch {
	case s.Protocol == listen.Unix:
		s.checkPath(c)
	case filepath.IsAbs(s.Listen):
		c.Errorf("listen", `a path needs protocol = "unix"`)
	default:
		listen.CheckAddress(c, s.Protocol, s.Listen)
	}
	if _, err := time.LoadLocation(s.TimeZone); err != nil || s.TimeZone == "" {
		c.Errorf("time_zone", `%q is no time zone; write it as "Asia/Shanghai", "UTC" or "Local"`, s.TimeZone)
	}
	if _, err := s.socketMode(); err != nil {
		c.Errorf("socket_mode", "%v", err)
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
