package lines

import (
	"time"

	"github.com/millrace/millrace/pipelines/component"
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

// Check reports what can't be read.
func (s *FileSettings) Check(c component.Checker) { s.Settings.Check(c) }

// NewFileFormat returns the format that checked settings describe.
func NewFileFormat(s FileSettings, _ bool, env component.Env) (*Format, error) {
	f, err := NewFormat(s.Settings, env)
	if err == nil && s.Multiline != nil {
		f.holdTimeout = s.Multiline.Timeout
	}
	return f, err
}

// HoldTimeout returns how long an input may be quiet before its Reader's Release is due.
func (f *Format) HoldTimeout() time.Duration {
	if f.holdTimeout == 0 {
		return defaultHoldTimeout
	}
	return f.holdTimeout
}
