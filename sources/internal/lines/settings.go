// Package lines turns a stream of bytes into batches of events, one for each line or run of joined
// lines, for every source that reads text. What it gives never depends on how the bytes were cut
// into reads.
package lines

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/multiline"
)

// The values of on_decode_error.
const (
	Replace    = "replace"
	DeadLetter = "dead_letter"
)

// Settings are the attributes of a source that reads text. The source's own settings embed them.
type Settings struct {
	Charset       string         `hcl:"charset"`
	OnDecodeError string         `hcl:"on_decode_error" oneof:"replace,dead_letter"`
	MaxEventSize  component.Size `hcl:"max_event_size" min:"16B" max:"32MiB"`
}

// Defaults returns the settings of a block that names none.
func Defaults() Settings {
	return Settings{OnDecodeError: Replace, MaxEventSize: 512 << 10}
}

// Check reports a charset that can't be read.
func (s *Settings) Check(c component.Checker) {
	switch _, err := s.charset(); {
	case strings.EqualFold(s.Charset, "ANSI"):
		c.Errorf("charset", `%q is Windows' word for the code page of the machine that wrote the text; name that one, `+
			`such as "GBK" for Simplified Chinese or "windows-1252" for Western European languages`, s.Charset)
	case errors.Is(err, charset.ErrUnknown):
		c.Unknown("charset", "charset", s.Charset, charset.Names())
	case err != nil:
		c.Errorf("charset", "%v", err)
	case s.Charset == "" && s.OnDecodeError == DeadLetter:
		c.Warnf("on_decode_error", `without a charset, bytes pass unchanged and none is bad; set charset = "UTF-8" to check them`)
	}
}

func (s *Settings) charset() (*charset.Charset, error) {
	if s.Charset == "" {
		return charset.Raw, nil
	}
	return charset.Lookup(s.Charset)
}

// Format is how one source reads text. It is safe for concurrent use.
type Format struct {
	env           component.Env
	charset       *charset.Charset
	deadLetter    bool
	maxEventBytes int
	// rule is nil without multiline.
	rule        multiline.Rule
	holdTimeout time.Duration
	container   bool
}

// NewFormat returns the format that checked settings describe.
func NewFormat(s Settings, env component.Env) (*Format, error) {
	c, err := s.charset()
	if err != nil {
		return nil, err
	}
	return &Format{
		env: env, charset: c, deadLetter: s.OnDecodeError == DeadLetter, maxEventBytes: int(s.MaxEventSize),
		holdTimeout: defaultHoldTimeout,
	}, nil
}

// charsetFor returns the charset of an input whose byte-order mark, if any, gave this name.
func (f *Format) charsetFor(mark string) *charset.Charset {
	if mark != "" {
		if c, err := charset.Lookup(mark); err == nil {
			return c
		}
	}
	return f.charset
}

// rejects reports whether text that was decoded from c belongs in the dead-letter store.
func (f *Format) rejects(c *charset.Charset, d *charset.Decoded) bool {
	return d.BadBytes > 0 && f.deadLetter && c != charset.Raw
}
