// Package http is the sink that posts events to a URL, one to a line.
package http

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/format"
)

// Type returns the "http" sink type.
func Type() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name: "http",
		Settings: func() component.Opener[component.Sink] {
			return &settings{
				Settings: format.Settings{Format: format.JSON}, Compression: "none",
				BatchSize: 1 << 20, Linger: 20 * time.Millisecond, Timeout: 30 * time.Second, MaxRetryAfter: 5 * time.Minute,
				DeadLetterStatuses: []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity},
			}
		},
	}
}

type settings struct {
	format.Settings
	URL                string            `hcl:"url,required"`
	Headers            map[string]string `hcl:"headers"`
	Token              *string           `hcl:"token"`
	TLS                *tlsblock.Client  `hcl:"tls,block"`
	Compression        string            `hcl:"compression" oneof:"none,gzip"`
	SingleEvent        bool              `hcl:"single_event"`
	BatchSize          component.Size    `hcl:"batch_size" min:"1KiB" max:"64MiB"`
	Linger             time.Duration     `hcl:"linger" min:"1ms" max:"1m"`
	Timeout            time.Duration     `hcl:"timeout" min:"10ms" max:"1h"`
	MaxRetryAfter      time.Duration     `hcl:"max_retry_after" max:"24h"`
	DeadLetterStatuses []int             `hcl:"dead_letter_statuses"`
}

// Check quotes neither the URL nor a header's value, which may hold secrets.
func (s *settings) Check(c component.Checker) {
	switch to, err := url.Parse(s.URL); {
	case err != nil || to.Scheme != "http" && to.Scheme != "https" || to.Hostname() == "":
		c.Errorf("url", `this is no URL; write it as "https://logs.example.com/ingest"`)
	case s.TLS != nil && to.Scheme != "https":
		c.Errorf("url", `a tls block needs a URL that begins with "https://"`)
	case !validPort(to.Port()):
		c.Errorf("url", "a port lies from 1 to 65535")
	case to.User != nil && s.header().Get("Authorization") != "":
		c.Errorf("url", "give a user in the URL, or token or an Authorization header; only one can be sent")
	}
	if _, err := s.TLS.Config(); err != nil {
		c.Errorf("tls", "%v", err)
	}
	if s.Token != nil && (*s.Token == "" || !httpguts.ValidHeaderFieldValue(*s.Token)) {
		c.Errorf("token", "a token is not empty, and has no line end; for one from a file, write chomp(file(...))")
	} else if s.Token != nil && strings.HasPrefix(strings.ToLower(*s.Token), "bearer ") {
		c.Errorf("token", `give the token alone; the sink puts "Bearer" before it`)
	}
	s.checkHeaders(c)
	for _, status := range s.DeadLetterStatuses {
		if status < 400 || status > 599 {
			c.Errorf("dead_letter_statuses", "%d is no status of an error, which lies from 400 to 599", status)
		}
	}
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && number > 0
}

func (s *settings) checkHeaders(c component.Checker) {
	for name, value := range s.Headers {
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			c.Errorf("headers", "%q can't be the name of a header", name)
		case !httpguts.ValidHeaderFieldValue(value):
			c.Errorf("headers", "the value of %s has a line end or another control character; for one from a file, write chomp(file(...))", name)
		case canonical == "Content-Length" || canonical == "Content-Encoding" || canonical == "Transfer-Encoding":
			c.Errorf("headers", "the sink sets %s itself", name)
		case canonical == "Authorization" && s.Token != nil:
			c.Errorf("headers", "give token or an Authorization header, not both")
		}
	}
}

// header returns what every request carries.
func (s *settings) header() http.Header {
	header := http.Header{"User-Agent": {"millrace"}, "Content-Type": {"application/x-ndjson"}}
	if !s.Rewrites() {
		header.Set("Content-Type", "text/plain")
	}
	if s.Compression == "gzip" {
		header.Set("Content-Encoding", "gzip")
	}
	if s.Token != nil {
		header.Set("Authorization", "Bearer "+*s.Token)
	}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	return header
}
