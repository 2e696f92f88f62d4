package spooldir

import (
	"sync"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// phase is what a file waits for.
type phase int

const (
	// waiting: for a change, for settle to pass, for its writer, or to be tried again.
	waiting phase = iota
	queued
	reading
	// shipped: it has settled and was read to its end. It waits for commits, or to be finished.
	shipped
	// kept: it is finished and stays where it is, or lingers. It waits for a change.
	kept
	// corrupt: it is a bad archive, or of a format that is not read. It waits for a change.
	corrupt
)

// file is what the source knows of one path. All but stream belongs to the loop.
type file struct {
	path  string
	phase phase
	// formerPath is the path before the file was finished, while it lingers.
	formerPath string
	// seen is the latest stamp, or zero before the first listing. If it lasts, the file settles at settleAt.
	seen     disk.Stamp
	settleAt time.Time
	// listedBefore says that an earlier scan found the file due.
	listedBefore bool
	// looked is the stamp at the latest pass, and no other begins before nextPassAt.
	looked     disk.Stamp
	nextPassAt time.Time
	// trouble is why the file can't be read or finished.
	trouble error
	// toldOfWriter says that the log has said what the file waits for.
	toldOfWriter bool

	// mu guards stream and its fields, which passes and commits change.
	mu     sync.Mutex
	stream *stream // nil until the file is first read
}

// stream is one content of a file, and how far it has been shipped. Other content under the same
// path gets another stream, and late commits of the old one then move nothing that is saved.
type stream struct {
	name string
	// id is the file's identity, and folderID the spool directory's, when it was last read.
	id, folderID disk.Identity
	// stamp is the file's at that time. If proven, the file can't have changed and kept that stamp.
	stamp  disk.Stamp
	proven bool
	// inherited says that an earlier run may have emitted more under this name than its cursor tells.
	inherited bool
	// warned says that the log has said that the content is not UTF-8.
	warned bool
	// For exactly once: what may have been emitted, and where the file ended an event. cuts is never changed in place.
	extent extent
	cuts   []int64

	sent, committed lines.Position
	// sentBytes and committedBytes are those places in bytes on disk, which differ for an archive.
	sentBytes, committedBytes int64
	inFlight                  int
}

// current returns a copy of the file's stream, which has no name if there is none.
func (f *file) current() stream {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stream == nil {
		return stream{}
	}
	return *f.stream
}

func (f *file) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// isDelivered reports whether all of the file, as it was last read, is committed.
func (f *file) isDelivered() bool {
	return f.phase == kept || f.phase == shipped && f.current().inFlight == 0
}

// commits carries the news of commits, from any goroutine, to the loop.
type commits struct {
	arrived chan struct{}

	mu    sync.Mutex
	files []*file
}

func (c *commits) add(f *file) {
	c.mu.Lock()
	if n := len(c.files); n == 0 || c.files[n-1] != f {
		c.files = append(c.files, f)
	}
	c.mu.Unlock()
	signal(c.arrived)
}

func (c *commits) take() []*file {
	c.mu.Lock()
	defer c.mu.Unlock()
	files := c.files
	c.files = nil
	return files
}
