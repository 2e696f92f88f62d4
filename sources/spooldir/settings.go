// Package spooldir is the source that ships the files put in a folder, and then marks them as done.
//
// One loop (source.go) owns what is known of the files. It lists the folder (listing.go), compares
// that with what it knew (scan.go), and hands one file at a time to a goroutine that reads it
// (pass.go). Once a file has settled and all its batches are committed, the loop finishes it
// (finish.go), and watches it for a while if it may have an unseen writer (linger.go). The cursor
// (cursor.go) spares repeats: a file that it lacks is read from byte 0.
package spooldir

import (
	"time"

	"github.com/millrace/millrace/internal/pattern"
	"github.com/millrace/millrace/pipelines/component"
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

	Dir          component.Path  `hcl:"dir,required"`
	Include      []string        `hcl:"include"`
	IncludeRegex *pattern.Regexp `hcl:"include_regex"`
	Ignore       []string        `hcl:"ignore"`
	IgnoreRegex  string          `hcl:"ignore_regex"`
	Recursive    bool            `hcl:"recursive"`
	Order        string          `hcl:"order" oneof:"oldest,youngest,name"`
	WhenDone     string          `hcl:"when_done" oneof:"rename,delete,keep"`
	DoneSuffix   string          `hcl:"done_suffix"`
	Settle       time.Duration   `hcl:"settle" min:"0s" max:"24h"`
}

func defaults() *settings {
	return &settings{
		FileSettings: lines.FileDefaults(), Include: []string{"*"}, Order: oldestFirst,
		WhenDone: renameWhenDone, DoneSuffix: ".COMPLETED", Settle: 2 * time.Second,
	}
}
