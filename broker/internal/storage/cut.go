package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

// Truncate and Reset need both locks and a log that is flushed. They close the Log, also when they
// fail: Open it again. Both remove from the end backwards, after they have lowered the end mark, so
// that a crash leaves a shorter log and no sign of damage.

// Truncate removes the batches that reach beyond offset, which is not below the log's start.
func (l *Log) Truncate(offset int64) error {
	keep := l.View(offset).segmentAt(offset)
	if keep < 0 {
		return l.Close()
	}
	s := l.segments[keep]
	entry, end, err := s.lastUpTo(offset)
	if err := errors.Join(err, l.Close()); err != nil {
		return err
	}
	if err := l.removeFrom(keep+1, end); err != nil {
		return err
	}
	for _, name := range []string{checkpointFile, previousFile} {
		if c, err := s.readCheckpoint(name); err != nil || c.Summary.End > end || c.Summary.LastEntry > entry {
			if err := os.Remove(filepath.Join(s.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(s.dir, cleanedFile)), durable.SyncDir(s.dir)); err != nil {
		return err
	}
	return seglog.Truncate(s.dir, entry)
}

// Reset removes every batch. The log goes on at start, after a record of lastEpoch.
func (l *Log) Reset(start int64, lastEpoch int32) error {
	if err := l.Close(); err != nil {
		return err
	}
	if err := l.removeFrom(0, 0); err != nil || start == 0 {
		return err
	}
	return errors.Join(l.startSegment(start, partition.NewAt(start, lastEpoch).Snapshot()), l.Close())
}

// removeFrom removes segments, for a log that is to end at end.
func (l *Log) removeFrom(first int, end int64) error {
	if err := errors.Join(l.mark.write(end, min(end, l.state.HighWatermark())), l.mark.sync()); err != nil {
		return err
	}
	for _, s := range slices.Backward(l.segments[first:]) {
		// A base offset can come round again, and with it the name.
		if err := errors.Join(os.RemoveAll(s.dir+deletedSuffix), s.discard(), durable.SyncDir(l.dir)); err != nil {
			return err
		}
	}
	l.segments = l.segments[:first:first]
	return nil
}

// lastUpTo returns the seglog index and the end of the last whole batch that ends by offset.
func (s *segment) lastUpTo(offset int64) (entry uint64, end int64, err error) {
	end = s.base
	for _, from := range []seglog.Position{s.index.find(func(p point) bool { return p.offset < offset }), {}} {
		err = s.scan(from, func(b records.Batch, at seglog.Position) bool {
			if b.EndOffset() <= offset {
				entry, end = at.Index, b.EndOffset()
			}
			return b.EndOffset() < offset
		})
		if err != nil || entry > 0 {
			break
		}
	}
	return entry, end, err
}
