package lines

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/multiline"
)

const defaultHoldTimeout = 2 * time.Second

// FileSettings are the text settings of a source that reads files.
type FileSettings struct {
	Settings
	Multiline *Multiline `hcl:"multiline,block"`
}

// Multiline says which lines belong to one event.
type Multiline struct {
	Start   string        `hcl:"start"`
	Preset  string        `hcl:"preset" oneof:"java,python,go"`
	Timeout time.Duration `hcl:"timeout" min:"10ms" max:"1h"`
}

// SetDefaults gives the values of a block that names none.
func (m *Multiline) SetDefaults() { m.Timeout = defaultHoldTimeout }

// FileDefaults returns the settings of a block that names none.
func FileDefaults() FileSettings { return FileSettings{Settings: Defaults()} }

// Check reports a charset that can't be read, and a multiline block that gives no rule.
func (s *FileSettings) Check(c component.Checker) {
	s.Settings.Check(c)
	if s.Multiline == nil {
		return
	}
	switch _, err := s.Multiline.rule(); {
	case errors.Is(err, errNoRule):
		c.Errorf("multiline.preset", "%v", err) // not shown beside a misspelt preset's own error
	case err != nil:
		c.Errorf("multiline.start", "%v", err)
	}
}

// CheckContainer reports what keeps the settings from reading container logs.
func (s *FileSettings) CheckContainer(c component.Checker) {
	if err := s.containerError(); err != nil {
		c.Errorf("charset", "%v", err)
	}
}

func (s *FileSettings) containerError() error {
	if c, err := s.charset(); err == nil && string(lineFeed(c)) != "\n" {
		return fmt.Errorf("a container log can't hold %s, since the runtime ends lines at the byte 0A", c.Name())
	}
	return nil
}

var errNoRule = errors.New(`multiline needs start, a regular expression for an event's first line, or preset = "java", "python" or "go"`)

func (m *Multiline) rule() (multiline.Rule, error) {
	switch preset := multiline.Presets[m.Preset]; {
	case m.Start != "" && m.Preset != "":
		return nil, errors.New("multiline takes start or preset, not both")
	case preset != nil:
		return preset, nil
	case m.Start == "":
		return nil, errNoRule
	}
	start, err := regexp.Compile(strings.TrimRight(m.Start, "\r\n")) // a heredoc has a line end, and no line does
	if err != nil {
		return nil, err
	}
	return multiline.StartingAt(start), nil
}

// NewFileFormat returns the format that checked settings describe, for text or for container logs.
func NewFileFormat(s FileSettings, container bool, env component.Env) (*Format, error) {
	f, err := NewFormat(s.Settings, env)
	if err == nil && container {
		f.container, err = true, s.containerError()
	}
	if err == nil && s.Multiline != nil {
		f.holdTimeout = cmp.Or(s.Multiline.Timeout, defaultHoldTimeout)
		f.rule, err = s.Multiline.rule()
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// HoldTimeout returns how long an input may be quiet before its Reader's Release is due.
func (f *Format) HoldTimeout() time.Duration { return f.holdTimeout }
