package spooldir

import (
	"errors"
	"os"
	"time"
)

// writers is what the system tells of the processes that have a file open for writing.
type writers int

const (
	writersUnknown writers = iota
	noWriters
	someWriters
)

// longSettle is a wait that a single run explains. A shorter one is its ordinary course.
const longSettle = 5 * time.Second

var (
	errStillOpen     = errors.New("a process still has it open for writing")
	errStillChanging = errors.New("it has not yet been unchanged for as long as settle asks")
)

func hasWriter(f *os.File) bool { return probeWriters(f) == someWriters }

func (s *source) tellOfWriter(f *file) {
	if !f.toldOfWriter {
		f.toldOfWriter = true
		s.env.Log.Info("waiting for a file's writer to close it", "file", s.folder.fullPath(f.path))
	}
}

// showWait shows what keeps a single run from ending, so that a timeout names the file; nil ends that.
func (s *source) showWait(f *file, why error) {
	if s.env.Once {
		s.env.Status.Report("waiting for "+s.folder.fullPath(f.path), why)
	}
}

// whyWait returns what is worth showing of a file after a pass, or nil.
func (o outcome) whyWait() error {
	switch {
	case o.complete || o.err != nil:
		return nil
	case o.hasWriter:
		return errStillOpen
	case o.changed || time.Until(o.file.settleAt) > longSettle:
		return errStillChanging
	}
	return nil
}
