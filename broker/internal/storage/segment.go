package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/seglog"
)

// ErrRetired means that a segment was removed or closed after a View of it was taken.
var ErrRetired = errors.New("the segment is no longer part of the log")

// summary describes a segment's batches from its first up to some point.
type summary struct {
	End          int64  // the offset after them
	LastEntry    uint64 // the seglog index of the last
	Bytes        int64
	MaxTimestamp int64
	BegunMs      int64 // when the first was stored
	StoredMs     int64 // when the last was
}

func emptySummary(base int64) summary {
	return summary{End: base, MaxTimestamp: records.NoTimestamp}
}

func (s *summary) add(b records.Batch, at seglog.Position, nowMs int64) {
	*s = summary{
		End: b.EndOffset(), LastEntry: at.Index, Bytes: s.Bytes + int64(len(b)),
		MaxTimestamp: max(s.MaxTimestamp, b.MaxTimestamp()), BegunMs: cmp.Or(s.BegunMs, nowMs), StoredMs: nowMs,
	}
}

// segment is one seglog directory, with one batch in each entry.
type segment struct {
	dir        string
	base       int64
	generation int
	options    *Options
	index      index
	aborts     aborts

	written            summary      // belongs to whoever may append
	syncedMaxTimestamp atomic.Int64 // for readers, who must not learn of batches that they cannot read
	cleaned            atomic.Pointer[partition.Cleaned]

	inUse   sync.RWMutex // shared by readers; retire waits for them
	retired bool
	damaged atomic.Bool // its seglog has reported that

	openMu  sync.Mutex
	entries *seglog.Log // nil until needed, so that a start does not open every segment
}

func newSegment(logDir string, base int64, generation int, options *Options) *segment {
	s := &segment{base: base, generation: generation, options: options, written: emptySummary(base)}
	s.moveTo(filepath.Join(logDir, segmentName(base, generation)))
	s.syncedMaxTimestamp.Store(records.NoTimestamp)
	return s
}

// moveTo is for a segment that has no files yet.
func (s *segment) moveTo(dir string) {
	s.dir, s.index.path, s.aborts.path = dir, filepath.Join(dir, indexFile), filepath.Join(dir, abortsFile)
}

// segmentName gives the base offset and the generation, which is 0 for a segment as first written.
func segmentName(base int64, generation int) string {
	return fmt.Sprintf("%020d-%d", base, generation)
}

func parseSegmentName(name string) (base int64, generation int, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d", &base, &generation)
	return base, generation, err == nil && name == segmentName(base, generation)
}

func (s *segment) open() (*seglog.Log, error) {
	s.openMu.Lock()
	defer s.openMu.Unlock()
	if s.entries != nil {
		return s.entries, nil
	}
	entries, err := seglog.Open(s.dir, seglog.Options{Budget: s.options.Budget, OnDamage: s.reportDamage})
	if err != nil {
		return nil, err
	}
	// Nobody appends before this, so written is still what the checkpoint says.
	if first, _, last := entries.Bounds(); first > 1 || last < s.written.LastEntry {
		s.options.Logger.Error("batches are lost from an end of a segment",
			"segment", s.dir, "first_entry", first, "last_entry", last, "checkpoint_entry", s.written.LastEntry)
	}
	s.entries = entries
	return entries, nil
}

func (s *segment) reportDamage(d seglog.Damage) {
	if d.Torn {
		s.options.Logger.Warn("cut an unfinished write from the log", "damage", d.String())
		return
	}
	s.damaged.Store(true)
	s.options.Logger.Error("the log is damaged", "damage", d.String())
}

// note takes a stored batch into the summary and the index.
func (s *segment) note(b records.Batch, at seglog.Position, nowMs int64) {
	s.index.note(b, at, s.written.MaxTimestamp)
	s.written.add(b, at, nowMs)
}

// scan passes the fsynced batches from a position on to visit, until that returns false. A batch is
// valid only during the call.
func (s *segment) scan(from seglog.Position, visit func(records.Batch, seglog.Position) bool) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.retired {
		return ErrRetired
	}
	entries, err := s.open()
	if err != nil {
		return err
	}
	reader := entries.NewReader(from)
	defer reader.Close()
	for {
		entry, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(entry.Data) < records.HeaderBytes:
			return fmt.Errorf("entry %d of %s is no record batch", entry.Index, s.dir)
		case !visit(entry.Data, entry.Position):
			return nil
		}
	}
}

// retire waits for the segment's readers, and closes it.
func (s *segment) retire() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	return s.retireLocked()
}

func (s *segment) retireLocked() error {
	if s.retired {
		return nil
	}
	s.retired = true
	if s.entries == nil {
		return nil
	}
	return s.entries.Close()
}

func (s *segment) describe() partition.Segment {
	w := s.written
	latestMs := w.MaxTimestamp
	if latestMs < 0 {
		latestMs = w.StoredMs
	}
	return partition.Segment{
		BaseOffset: s.base, EndOffset: w.End, Bytes: w.Bytes,
		BegunMs: w.BegunMs, StoredMs: w.StoredMs, LatestMs: latestMs, Cleaned: s.describeCleaned(),
	}
}
