package wal

import (
	"fmt"

	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines/component"
)

// By default a WAL leaves this much of its disk free, or this part of a smaller disk.
const (
	defaultHeadroomBytes = 128 << 20
	defaultHeadroomPart  = 8
	// filesPerHeadroom lets a broker on the same disk take several files, and so free one.
	filesPerHeadroom = 4
)

// floor keeps a WAL from taking the space that draining it needs: for a dead letter, for cursors and,
// where it shares the disk, for the bundled broker. Without it, they would wait for each other for ever.
type floor struct {
	dir           string
	bytes         int64
	headroomBytes int64
}

func (s *settings) floor(dir string, env component.Env) (floor, error) {
	_, total, err := durable.Space(dir)
	f := floor{dir: dir, headroomBytes: min(defaultHeadroomBytes, total/defaultHeadroomPart)}
	if f.bytes = f.headroomBytes; durable.SameDisk(dir, env.StateDir) {
		f.bytes += env.ReservedBytes
	}
	if s.MinFreeSpace != nil {
		f.bytes = int64(*s.MinFreeSpace)
	}
	return f, err
}

// check fails if writing so many bytes would go below the floor.
func (f floor) check(bytes int64) error {
	// If the disk can't be asked, the write will tell.
	if free, _, err := durable.Space(f.dir); err == nil && f.bytes > 0 && free-bytes < f.bytes {
		return fmt.Errorf("the disk has %s free, and the channel's min_free_space is %s", bytesize.Format(free), bytesize.Format(f.bytes))
	}
	return nil
}
