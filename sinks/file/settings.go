// Package file is the sink that writes events to files, one to a line.
//
// A file grows under a temporary name (part.go). A journal in the data directory (journal.go) lists such
// files, each with the length that is fsynced. Finishing one cuts it to that length, ends its compressed
// stream and renames it. That is the same work after a roll, a failed write and a crash.
package file

import (
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/format"
)

// Type returns the "file" sink type.
func Type() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name: "file",
		Settings: func() component.Opener[component.Sink] {
			return &settings{
				Settings: format.Settings{Format: format.Text}, Compression: uncompressed,
				RollSize: 128 << 20, RollInterval: 10 * time.Minute, MaxOpenFiles: 256,
			}
		},
	}
}

type settings struct {
	format.Settings
	Path         component.PathText `hcl:"path,required"`
	Compression  compression        `hcl:"compression" oneof:"none,gzip,zstd"`
	RollSize     component.Size     `hcl:"roll_size" min:"1B"`
	RollInterval time.Duration      `hcl:"roll_interval" min:"0s"`
	MaxOpenFiles int                `hcl:"max_open_files" min:"1" max:"4096"`
}

func (s *settings) Check(c component.Checker) {
	if s.Path == nil {
		return
	}
	name, constant := s.Path.Constant()
	switch {
	case constant:
		s.checkConstant(c, name)
	case filepath.Clean(s.Path.Dir()) == filepath.VolumeName(s.Path.Dir())+string(filepath.Separator):
		c.Errorf("path", `events could name any file; begin the path with a fixed folder, such as "/var/archive/"`)
	default:
		name = s.sampleName()
	}
	if timeDirective.MatchString(filepath.Join(s.Path.Dir(), name)) {
		c.Warnf("path", `a %% is plain text here; for the event's day, write ${strftime("%%Y/%%m/%%d", event.time)}`)
	}
	for kind, suffix := range suffixes {
		if filepath.Ext(name) == suffix && kind != s.Compression {
			c.Warnf("path", "the name ends in %s, but compression is not %q", suffix, kind)
		}
	}
}

var timeDirective = regexp.MustCompile(`%[YymdHF]`)

// checkConstant only warns of what is at the path, since the file may be checked on another host.
func (s *settings) checkConstant(c component.Checker, name string) {
	if _, err := cleanName(name); err != nil {
		c.Errorf("path", "%v", err)
	} else if info, err := os.Stat(filepath.Join(s.Path.Dir(), name)); err == nil && !info.Mode().IsRegular() {
		c.Warnf("path", `this is a folder, device or pipe, and the sink makes new files beside it; end the path with a file's name, or use sink "stdout"`)
	}
}

// sampleName returns the path of an empty event, or nothing if that has none.
func (s *settings) sampleName() string {
	b := event.New("")
	defer b.Release()
	b.Append(nil, time.Now(), event.Range{})
	name, _ := s.Path.Append(nil, b, 0, unescaped)
	return string(name)
}

func (s *settings) Open(env component.Env) (component.Sink, error) {
	if _, err := loadJournal(env.StateDir); err != nil {
		return nil, err
	}
	return sink{s, env}, nil
}
