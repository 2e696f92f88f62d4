package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

// Open recovers the log in dir, and the partition's state at its end. All of it is then durable.
// It scans only the batches that no checkpoint covers.
func Open(dir string, options Options, nowMs int64) (*Log, *partition.State, error) {
	l := &Log{dir: dir, options: &options, state: partition.New(), mark: endMark{path: filepath.Join(dir, endFile)}}
	if err := l.recover(nowMs); err != nil {
		return nil, nil, fmt.Errorf("open partition %s: %w", dir, errors.Join(err, l.Close()))
	}
	return l, l.state, nil
}

func (l *Log) recover(nowMs int64) error {
	if _, err := os.Stat(l.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := l.recoverSwaps(); err != nil {
		return err
	}
	if err := l.listSegments(); err != nil {
		return err
	}
	markedEnd, err := l.mark.read()
	if err != nil {
		return err
	}
	for i, s := range l.segments {
		if err := l.recoverSegment(s, nowMs); err != nil {
			return err
		}
		if i > 0 {
			l.expectNext(l.segments[i-1].written.End, s.base)
		}
	}
	if err := l.recoverEnd(markedEnd); err != nil {
		return err
	}
	if err := errors.Join(l.recoverOffset(beginFile), l.recoverOffset(purgedFile)); err != nil {
		return err
	}
	l.state.Trimmed(l.Start())
	l.state.Commit(l.mark.highWatermark)
	return errors.Join(l.RemoveDropped(), durable.RemoveTemporaries(l.dir), durable.MkdirAll(l.dir), durable.SyncDir(l.dir))
}

func (l *Log) listSegments() error {
	entries, err := os.ReadDir(l.dir)
	l.segments = l.segmentsIn(entries)
	return err
}

func (l *Log) segmentsIn(entries []os.DirEntry) (segments []*segment) {
	for _, entry := range entries {
		if base, generation, ok := parseSegmentName(entry.Name()); ok {
			segments = append(segments, newSegment(l.dir, base, generation, l.options))
		}
	}
	return segments
}

func (l *Log) recoverSegment(s *segment, nowMs int64) error {
	from, err := l.restore(s)
	if err := errors.Join(err, s.readCleaned()); err != nil {
		return err
	}
	active := s == l.last()
	if active || from != checkpointFile {
		if err := l.replay(s, nowMs); err != nil {
			return err
		}
	}
	s.syncedMaxTimestamp.Store(s.written.MaxTimestamp)
	// Retention may remove the earlier segments from which this one's state was just derived.
	if !active && from != checkpointFile || from == "" && s.base > 0 {
		Flush{log: l, segment: s, upTo: s.written, state: l.state.Snapshot()}.Checkpoint()
	}
	return nil
}

// restore loads the latest of a segment's checkpoints that is whole, and returns its name. Without
// one, the state stays as the segment before left it.
func (l *Log) restore(s *segment) (string, error) {
	for _, name := range []string{checkpointFile, previousFile, startFile} {
		switch c, err := s.readCheckpoint(name); {
		case err == nil:
			s.written, s.aborts.stored = c.Summary, c.Aborts
			s.index.adopt(c.IndexPoints)
			return name, l.state.Restore(c.state)
		case errors.Is(err, envelope.ErrDamaged):
			l.options.Logger.Warn("a checkpoint is damaged; rebuilding it from the batches", "error", err)
		case !errors.Is(err, fs.ErrNotExist):
			return "", err
		}
	}
	return "", nil
}

// replay takes in the batches after the segment's checkpoint.
func (l *Log) replay(s *segment, nowMs int64) error {
	l.uncoveredBytes = 0
	err := s.scan(seglog.Position{Index: s.written.LastEntry + 1}, func(b records.Batch, at seglog.Position) bool {
		l.expectNext(s.written.End, b.BaseOffset())
		l.note(s, b, at, nowMs)
		return true
	})
	if err != nil {
		return err
	}
	return durable.RemoveTemporaries(s.dir)
}

func (l *Log) expectNext(expected, found int64) {
	if found > expected {
		l.holes = append(l.holes, Hole{expected, found})
	}
}

// recoverEnd puts the log's end past every offset that was ever acknowledged or read.
func (l *Log) recoverEnd(markedEnd int64) error {
	last := l.last()
	if last == nil {
		if markedEnd == 0 {
			return nil
		}
		// The hole stays in the log, or the next start would take it for the work of retention.
		if err := l.startSegment(0, nil); err != nil {
			return err
		}
		last = l.last()
	}
	if markedEnd > last.written.End {
		l.options.Logger.Error("the log's last batches are lost",
			"first_offset", last.written.End, "last_offset", markedEnd-1)
		l.expectNext(last.written.End, markedEnd)
		last.written.End = markedEnd
	}
	l.state.Synced(last.written.End)
	// If entries that the checkpoint covers are gone, their seglog indexes would be used again, and
	// the index would point at other batches. So the next batch gets a new segment.
	_, _, lastEntry := last.entries.Bounds()
	if l.writable = lastEntry >= last.written.LastEntry; l.writable && !last.damaged.Load() {
		return nil
	}
	hole, err := l.View(last.written.End).ReadUnbroken(last.base, func(records.Batch) bool { return true })
	l.expectNext(hole.From, hole.To)
	return err
}
