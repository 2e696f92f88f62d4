// Package spooldir is the source that ships the files put in a folder, and then marks them as done.
//
// One loop (source.go) owns what is known of the files. It lists the folder (listing.go), compares
// that with what it knew (scan.go), and hands one file at a time to a goroutine that reads it
// (pass.go). Once a file has settled and all its batches are committed, the loop finishes it
// (finish.go). The cursor (cursor.go) only spares repeats: a file that it lacks is read from byte 0.
package spooldir

import (
	"regexp"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// The values of order and of when_done.
const (
	oldestFirst   = "oldest"
	youngestFirst = "youngest"
	byName        = "name"

	renameWhenDone = "rename"
	deleteWhenDone = "delete"
	keepWhenDone   = "keep"
)

const maxSuffixBytes = 64

// Type returns the source type "spooldir".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "spooldir",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.FileSettings

	Dir         component.Path `hcl:"dir,required"`
	Include     []string       `hcl:"include"`
	Ignore      []string       `hcl:"ignore"`
	IgnoreRegex string         `hcl:"ignore_regex"`
	Recursive   bool           `hcl:"recursive"`
	Order       string         `hcl:"order" oneof:"oldest,youngest,name"`
	WhenDone    string         `hcl:"when_done" oneof:"rename,delete,keep"`
	DoneSuffix  string         `hcl:"done_suffix"`
	Settle      time.Duration  `hcl:"settle" min:"0s" max:"24h"`
}

func defaults() *settings {
	return &settings{
		FileSettings: lines.FileDefaults(), Include: []string{"*"}, Order: oldestFirst,
		WhenDone: renameWhenDone, DoneSuffix: ".COMPLETED", Settle: 2 * time.Second,
	}
}

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	if s.Dir != "" {
		c.Claim("dir", "the folder "+disk.Resolved(string(s.Dir)))
	}
	if len(s.Include) == 0 {
		c.Errorf("include", `an empty list matches no file; ["*"] matches all`)
	}
	checkGlobs(c, "include", s.Include)
	checkGlobs(c, "ignore", s.Ignore)
	if _, err := regexp.Compile(s.IgnoreRegex); err != nil {
		c.Errorf("ignore_regex", "%v", err)
	}
	s.checkSuffix(c)
}

func checkGlobs(c component.Checker, attribute string, globs []string) {
	for _, glob := range globs {
		switch {
		case glob == "" || !doublestar.ValidatePattern(glob):
			c.Errorf(attribute, `%q is not a glob; write it as "*.log" or "app-[0-9].{log,txt}"`, glob)
		case strings.Contains(glob, "/"):
			c.Errorf(attribute, "%q can never match: globs are matched against a name, without its folder", glob)
		}
	}
}

func (s *settings) checkSuffix(c component.Checker) {
	if s.DoneSuffix == "" || len(s.DoneSuffix) > maxSuffixBytes || strings.ContainsAny(s.DoneSuffix, "/\x00") {
		c.Errorf("done_suffix", "%q can't end a file's name: it must have 1 to %d bytes, and no slash or NUL",
			s.DoneSuffix, maxSuffixBytes)
		return
	}
	for _, glob := range s.Include {
		if strings.HasSuffix(glob, s.DoneSuffix) {
			c.Errorf("include", "%q can never match: a file that ends in done_suffix, %q, is never read", glob, s.DoneSuffix)
		}
	}
}
