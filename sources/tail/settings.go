// Package tail is the source that follows log files as they are written, through rotation.
//
// A file is an inode. A stream is what was written to one, from its first byte until it was
// truncated or deleted; it is known by a fingerprint, and lives on in any copy or archive of it.
//
// One loop (loop.go) owns both. A scan finds files (glob.go, scan.go), checks that each still
// holds its stream (file.go), and decides whether new content is a stream of its own or a copy
// (identify.go, copies.go). A stream that has lost its file moves to a copy or is counted as lost
// (orphan.go). Between scans, streams take turns to be read (read.go).
// Scans go on while the channel is full. For exactly once, reading waits for saves (once.go).
package tail

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/internal/pattern"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

const (
	startAtEnd      = "end"
	containerFormat = "container"
)

// Type returns the source type "tail".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "tail",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.FileSettings

	Paths              []component.Path `hcl:"paths,required"`
	IncludeRegex       *pattern.Regexp  `hcl:"include_regex"`
	Ignore             []string         `hcl:"ignore"`
	StartAt            string           `hcl:"start_at" oneof:"beginning,end"`
	FlumePositionFile  component.Path   `hcl:"flume_position_file"`
	IgnoreOlder        time.Duration    `hcl:"ignore_older" min:"1s"`
	MaxPinnedSize      component.Size   `hcl:"max_pinned_size"`
	Poll               time.Duration    `hcl:"poll" min:"10ms" max:"1h"`
	PartialLineTimeout time.Duration    `hcl:"partial_line_timeout" min:"10ms" max:"24h"`
	Format             string           `hcl:"format" oneof:"text,container"`
}

func defaults() *settings {
	return &settings{
		FileSettings: lines.FileDefaults(), MaxPinnedSize: 1 << 30, Poll: time.Second, PartialLineTimeout: 30 * time.Second,
		StartAt: "beginning", Format: "text",
	}
}

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	if s.Format == containerFormat {
		s.CheckContainer(c)
	}
	if len(s.Paths) == 0 {
		c.Errorf("paths", `list at least one file or glob, such as "/var/log/app/*.log"`)
	}
	for _, path := range s.Paths {
		for _, segment := range segmentsOf(string(path)) {
			if !doublestar.ValidatePattern(segment) {
				c.Errorf("paths", `%q is not a glob; write it as "/var/log/**/*.log", with no / inside {} or []`, path)
				break
			}
		}
	}
	if s.FlumePositionFile != "" {
		if _, _, err := readPositionFile(string(s.FlumePositionFile)); err != nil {
			c.Warnf("flume_position_file", "Flume's positions can't be used: %v. They are needed only at the source's first start; after that, remove the attribute", err)
		}
	}
	for _, glob := range s.Ignore {
		switch {
		case glob == "" || !doublestar.ValidatePattern(glob):
			c.Errorf("ignore", `%q is not a glob; write it as "*.tmp" or "**/debug/*.log"`, glob)
		case strings.HasPrefix(glob, "^") || strings.HasSuffix(glob, "$"):
			c.Warnf("ignore", `%q looks like a regular expression, but is read as a glob, such as "*.gz"`, glob)
		case strings.Contains(glob, "/") && !filepath.IsAbs(glob) && !strings.HasPrefix(glob, "**/"):
			c.Errorf("ignore", `%q can never match: a glob with a / is matched against the whole path; write "**/%s"`, glob, glob)
		}
	}
}
