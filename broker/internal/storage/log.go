// Package storage keeps a partition's record batches on disk, in segments.
// docs/formats/partition-log.md describes the files.
//
// A Log takes no lock for its caller, who needs two. The write lock guards the Log's methods and
// the partition.State. The flush lock guards a Flush from beginning to end, so that appends go on
// during an fsync. A View needs neither.
package storage

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

// deletedSuffix marks a segment that is no longer in the log, and whose files may be half removed.
const deletedSuffix = ".deleted"

// Options are what a Log shares with others.
type Options struct {
	Budget *seglog.Budget
	Logger *slog.Logger
}

// Log is one partition's segments. It has none, and no directory, until the first Roll.
type Log struct {
	dir      string
	options  *Options
	state    *partition.State
	segments []*segment // replaced, never changed in place, because views share it
	mark     endMark

	writable       bool   // the last segment is open and may take more
	uncoveredBytes int64  // appended since the last checkpoint
	holes          []Hole // where Open found batches to be missing
}

// Holes returns offsets that Open found to be missing. It reads little, so a log may have more.
func (l *Log) Holes() []Hole { return l.holes }

// Start returns the log's first offset.
func (l *Log) Start() int64 {
	if len(l.segments) == 0 {
		return 0
	}
	return l.segments[0].base
}

// Active describes the segment that takes appends. If there is none, the caller must Roll.
func (l *Log) Active() (partition.Segment, bool) {
	if !l.writable {
		return partition.Segment{}, false
	}
	return l.last().describe(), true
}

// Segments describes every segment, oldest first.
func (l *Log) Segments() []partition.Segment {
	all := make([]partition.Segment, len(l.segments))
	for i, s := range l.segments {
		all[i] = s.describe()
	}
	return all
}

// Append writes a stamped batch to the active segment, and tells the state. It is durable after
// the next Flush.
func (l *Log) Append(b records.Batch, nowMs int64) error {
	active := l.last()
	at, err := active.entries.Append(b)
	if err != nil {
		return err
	}
	l.note(active, b, at, nowMs)
	return nil
}

// note takes in a batch that a segment holds.
func (l *Log) note(s *segment, b records.Batch, at seglog.Position, nowMs int64) {
	s.note(b, at, nowMs)
	if abort, ok := l.state.Appended(b, nowMs); ok {
		s.aborts.note(abort)
	}
	l.uncoveredBytes += int64(len(b))
}

// Roll starts a new segment. It needs both locks, and a log that is flushed. After an error the
// old segment takes no more, since the new one's directory may exist; Roll may be tried again.
func (l *Log) Roll() error {
	l.writable = false
	var base int64
	state := l.state.Snapshot()
	if old := l.last(); old != nil {
		base = old.written.End
		if err := errors.Join(old.entries.Seal(), old.writeCheckpoint(checkpointFile, old.written, state)); err != nil {
			return err
		}
	}
	return l.startSegment(base, state)
}

func (l *Log) startSegment(base int64, state []byte) error {
	next := newSegment(l.dir, base, 0, l.options)
	// A killed process may have made the directories above without syncing them.
	if err := errors.Join(durable.MkdirAll(filepath.Dir(l.dir)), durable.MkdirAll(l.dir)); err != nil {
		return err
	}
	if _, err := next.open(); err != nil {
		return err
	}
	if base > 0 {
		if err := next.writeCheckpoint(startFile, next.written, state); err != nil {
			return errors.Join(err, next.retire())
		}
	}
	l.segments = append(slices.Clip(l.segments), next)
	l.writable, l.uncoveredBytes = true, 0
	return nil
}

// DropOldest takes the first segment, which must not be the only one, out of the log for good.
// RemoveDropped frees its space.
func (l *Log) DropOldest() error {
	oldest := l.segments[0]
	// No reader may see the files vanish, and take that for damage.
	oldest.inUse.Lock()
	defer oldest.inUse.Unlock()
	if err := oldest.discard(); err != nil {
		return err
	}
	l.segments = slices.Clone(l.segments[1:])
	l.state.Trimmed(l.Start())
	return errors.Join(oldest.retireLocked(), durable.SyncDir(l.dir))
}

// discard leaves the segment's files to RemoveDropped. The caller syncs the log's directory.
func (s *segment) discard() error {
	if err := rename(s.dir, s.dir+deletedSuffix); err != nil {
		// A full disk may have no room even for a name.
		if removeErr := s.removeInPlace(); removeErr != nil {
			return errors.Join(err, removeErr)
		}
	}
	return nil
}

// removeInPlace goes in the order of the names, which puts the batches before the files that
// describe them. So whatever a crash leaves can be opened, and is dropped again.
func (s *segment) removeInPlace() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
	}
	return errors.Join(err, os.Remove(s.dir))
}

// RemoveDropped removes the files of dropped segments. It needs no lock.
func (l *Log) RemoveDropped() error {
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == deletedSuffix {
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.dir, entry.Name())))
		}
	}
	return err
}

// Rollback removes what a failed Flush may not have made durable. It needs both locks. The Log and
// its state are then ahead of the files: Close it, and Open it again.
func (l *Log) Rollback() error {
	if last := l.last(); last != nil {
		return last.entries.Rollback()
	}
	return nil
}

// Close waits for readers and releases the files. It needs both locks.
func (l *Log) Close() error {
	err := l.mark.sync()
	for _, s := range l.segments {
		err = errors.Join(err, s.retire())
	}
	return err
}

func (l *Log) last() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}
