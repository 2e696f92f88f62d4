package storage

import (
	"context"
	"errors"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/internal/system"
)

// The index file is an array of points, each with its own checksum, so that it is searched on disk:
//
//	| offset (8) | max timestamp before (8) | seglog index (8) | file position (8) | CRC-32C (4) |
//
// Both keys rise, so it serves lookups by offset and by time.
const (
	indexFile       = "index"
	pointEveryBytes = 16 << 10
	maxIndexPoints  = 1 << 20 // eight times those of the largest segment
)

// point says where a batch is, and what the batches before it in the segment hold.
type point struct {
	offset             int64
	maxTimestampBefore int64
	at                 seglog.Position
}

// index finds a place from which a short scan reaches an offset or a time.
type index struct {
	path       string
	sinceBytes int         // noted since the last point; belongs to whoever may append
	damaged    atomic.Bool // the file needs rebuildIndex

	mu     sync.Mutex
	stored int64   // the points in the file
	recent []point // those since the last checkpoint
}

func (x *index) note(b records.Batch, at seglog.Position, maxTimestampBefore int64) {
	if x.sinceBytes >= pointEveryBytes {
		x.sinceBytes = 0
		x.mu.Lock()
		x.recent = append(x.recent, point{b.BaseOffset(), maxTimestampBefore, at})
		x.mu.Unlock()
	}
	x.sinceBytes += len(b)
}

func (x *index) view() (stored int64, recent []point) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.stored, x.recent
}

// find returns the place of the last point that is early enough, or the start of the segment.
// A damaged point counts as too late, which costs a longer scan and never a batch.
func (x *index) find(earlyEnough func(point) bool) seglog.Position {
	stored, recent := x.view()
	if i := sort.Search(len(recent), func(i int) bool { return !earlyEnough(recent[i]) }); i > 0 {
		return recent[i-1].at
	}
	var found seglog.Position
	if stored == 0 {
		return found
	}
	file, err := system.OpenToRead(x.path)
	if err != nil {
		x.damaged.Store(true)
		return found
	}
	defer file.Close()
	data := make([]byte, rowBytes)
	sort.Search(int(stored), func(i int) bool {
		_, err := file.ReadAt(data, int64(i)*rowBytes)
		p, whole := decodePoint(data)
		if err != nil || !whole {
			x.damaged.Store(true)
			return true
		}
		if !earlyEnough(p) {
			return true
		}
		found = p.at
		return false
	})
	return found
}

// persist moves the points up to a seglog index from memory to the file, and returns how many the
// file then holds. The caller syncs the directory.
func (x *index) persist(lastEntry uint64) (int64, error) {
	stored, recent := x.view()
	count := sort.Search(len(recent), func(i int) bool { return recent[i].at.Index > lastEntry })
	if count == 0 {
		return stored, nil
	}
	if err := x.write(stored, recent[:count]); err != nil {
		return stored, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stored += int64(count)
	x.recent = slices.Clone(x.recent[count:]) // readers may still hold the old slice
	return x.stored, nil
}

// adopt trusts the file for the points that a checkpoint counts.
func (x *index) adopt(stored int64) {
	x.stored, x.sinceBytes = stored, pointEveryBytes
	if info, err := os.Stat(x.path); stored > 0 && (err != nil || info.Size() < stored*rowBytes) {
		x.damaged.Store(true)
	}
}

func (x *index) write(first int64, points []point) error {
	data := make([]byte, 0, len(points)*rowBytes)
	for _, p := range points {
		data = appendRow(data, row{p.offset, p.maxTimestampBefore, int64(p.at.Index), p.at.Offset})
	}
	return writeRows(x.path, first, data)
}

// rebuildIndex writes the file's points anew from the batches. It keeps their number, repeating
// the last if need be, so that checkpoints stay true and may go on beside it.
func (s *segment) rebuildIndex(ctx context.Context) error {
	stored, _ := s.index.view()
	rebuilt := index{recent: []point{{offset: s.base, maxTimestampBefore: records.NoTimestamp}}}
	maxTimestamp := int64(records.NoTimestamp)
	err := s.scan(seglog.Position{}, func(b records.Batch, at seglog.Position) bool {
		rebuilt.note(b, at, maxTimestamp)
		maxTimestamp = max(maxTimestamp, b.MaxTimestamp())
		return int64(len(rebuilt.recent)) <= stored && ctx.Err() == nil
	})
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	points := rebuilt.recent
	for int64(len(points)) <= stored {
		points = append(points, points[len(points)-1])
	}
	return errors.Join(s.index.write(0, points[1:]), durable.SyncDir(s.dir))
}

func decodePoint(data []byte) (point, bool) {
	r, whole := decodeRow(data)
	return point{r[0], r[1], seglog.Position{Index: uint64(r[2]), Offset: r[3]}}, whole
}
