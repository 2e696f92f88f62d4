package storage

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/seglog"
)

// View reads a log below some offset, while the log goes on changing. Its methods return ErrRetired
// when it is out of date. A batch is valid only during the call that it is passed to.
type View struct {
	segments []*segment
	end      int64
}

// View returns a view of the log below end, which must be fsynced.
func (l *Log) View(end int64) View { return View{l.segments, end} }

// MaxTimestamp returns the latest timestamp that is published from offset on. If a segment begins before
// that and may hold it, it is read, and latestIn is asked about its batches.
func (v View) MaxTimestamp(offset int64, latestIn func(records.Batch) int64) (int64, error) {
	latest := int64(records.NoTimestamp)
	for _, s := range slices.Backward(v.segments[max(v.segmentAt(offset), 0):]) {
		if s.base >= offset || s.syncedMaxTimestamp.Load() <= latest {
			latest = max(latest, s.syncedMaxTimestamp.Load())
			continue
		}
		err := View{[]*segment{s}, v.end}.Read(offset, func(b records.Batch) bool {
			latest = max(latest, latestIn(b))
			return true
		})
		return latest, err
	}
	return latest, nil
}

// Read passes batches to visit, from the one that holds offset or else the next there is, until
// visit returns false.
func (v View) Read(offset int64, visit func(records.Batch) bool) error {
	more := offset < v.end
	for _, s := range v.segments[max(v.segmentAt(offset), 0):] {
		if !more {
			break
		}
		var from seglog.Position
		if s.base < offset {
			from = s.index.find(func(p point) bool { return p.offset <= offset })
		}
		err := s.scan(from, func(b records.Batch, _ seglog.Position) bool {
			if b.EndOffset() > offset {
				more = b.EndOffset() <= v.end && visit(b) && b.EndOffset() < v.end
			}
			return more
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// segmentAt returns -1 for an offset before the first segment.
func (v View) segmentAt(offset int64) int {
	return sort.Search(len(v.segments), func(i int) bool { return v.segments[i].base > offset }) - 1
}

// Hole is a run of offsets whose batches are lost. The zero value is none.
type Hole struct{ From, To int64 }

// Overlaps reports whether two holes share an offset.
func (h Hole) Overlaps(other Hole) bool { return h.From < other.To && other.From < h.To }

// ReadUnbroken is Read that stops where batches are missing, and returns those.
func (v View) ReadUnbroken(offset int64, visit func(records.Batch) bool) (hole Hole, err error) {
	if offset >= v.end {
		return hole, nil
	}
	more := true
	err = View{v.segments, math.MaxInt64}.Read(offset, func(b records.Batch) bool {
		if b.BaseOffset() > offset {
			hole = Hole{offset, min(b.BaseOffset(), v.end)}
		}
		offset = b.EndOffset()
		more = hole == Hole{} && offset <= v.end && visit(b) && offset < v.end
		return more
	})
	if more && err == nil {
		hole = Hole{offset, v.end}
	}
	return hole, err
}

// ReadSince is Read for only the batches whose latest timestamp is at least target.
func (v View) ReadSince(offset, target int64, visit func(records.Batch) bool) error {
	more := true
	for _, s := range v.segments[max(v.segmentAt(offset), 0):] {
		if !more || s.syncedMaxTimestamp.Load() < target {
			continue
		}
		from := s.index.find(func(p point) bool { return p.maxTimestampBefore < target || p.offset <= offset })
		err := s.scan(from, func(b records.Batch, _ seglog.Position) bool {
			more = b.EndOffset() <= v.end && (b.EndOffset() <= offset || b.MaxTimestamp() < target || visit(b))
			return more
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RepairIndexes rebuilds the indexes in which a read has met damage.
func (v View) RepairIndexes(ctx context.Context) error {
	var err error
	for _, s := range v.segments {
		if s.index.damaged.Load() {
			s.options.Logger.Warn("an index is missing or damaged; rebuilding it from the batches", "path", s.index.path)
			err = errors.Join(err, s.rebuildIndex(ctx))
			s.index.damaged.Store(false)
		}
	}
	return err
}
