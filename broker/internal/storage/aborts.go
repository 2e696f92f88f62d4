package storage

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/system"
)

// The aborts file lists the aborted transactions whose markers are in the segment, in their order:
//
//	| producer id (8) | first offset (8) | marker's offset (8) | settled offset (8) | CRC-32C (4) |
//
// A segment that compaction has written has none, since the aborted records in and before it are gone.
const abortsFile = "aborts"

var errAbortsDamaged = errors.New("the list of aborted transactions is damaged")

// aborts is kept as the index is. But a reader cannot do without it, so damage is an error.
type aborts struct {
	path    string
	damaged atomic.Bool

	mu     sync.Mutex
	stored int64             // the rows in the file
	recent []partition.Abort // those since the last checkpoint
}

func (x *aborts) note(a partition.Abort) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.recent = append(x.recent, a)
}

func (x *aborts) view() (stored int64, recent []partition.Abort) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.stored, x.recent
}

// persist moves those whose markers lie below end to the file, and returns how many that then holds.
func (x *aborts) persist(end int64) (int64, error) {
	stored, recent := x.view()
	var data []byte
	count := 0
	for ; count < len(recent) && recent[count].MarkerOffset < end; count++ {
		a := recent[count]
		data = appendRow(data, row{a.ProducerID, a.FirstOffset, a.MarkerOffset, a.Settled})
	}
	if count == 0 {
		return stored, nil
	}
	if err := writeRows(x.path, stored, data); err != nil {
		return stored, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stored, x.recent = stored+int64(count), slices.Clone(x.recent[count:])
	return x.stored, nil
}

// scan passes those whose markers lie at or after offset to visit, and reports whether that wants more.
func (x *aborts) scan(offset int64, visit func(partition.Abort) bool) (more bool, err error) {
	stored, recent := x.view()
	if stored > 0 && (len(recent) == 0 || recent[0].MarkerOffset > offset) {
		if more, err = x.scanFile(stored, offset, visit); err != nil {
			x.damaged.Store(errors.Is(err, errAbortsDamaged) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO))
			return false, fmt.Errorf("read %s: %w", x.path, err)
		} else if !more {
			return false, nil
		}
	}
	first := sort.Search(len(recent), func(i int) bool { return recent[i].MarkerOffset >= offset })
	return !slices.ContainsFunc(recent[first:], func(a partition.Abort) bool { return !visit(a) }), nil
}

func (x *aborts) scanFile(stored, offset int64, visit func(partition.Abort) bool) (more bool, err error) {
	file, err := system.OpenToRead(x.path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	from := func(i int64) io.Reader { return io.NewSectionReader(file, i*rowBytes, (stored-i)*rowBytes) }
	i := int64(sort.Search(int(stored), func(i int) bool {
		a, unread := readAbort(from(int64(i)))
		err = errors.Join(err, unread)
		return err != nil || a.MarkerOffset >= offset
	}))
	for rows := bufio.NewReader(from(i)); err == nil && i < stored; i++ {
		var a partition.Abort
		if a, err = readAbort(rows); err == nil && !visit(a) {
			return false, nil
		}
	}
	return err == nil, err
}

func readAbort(from io.Reader) (partition.Abort, error) {
	var data [rowBytes]byte
	if _, err := io.ReadFull(from, data[:]); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return partition.Abort{}, err
	}
	r, whole := decodeRow(data[:])
	if !whole {
		return partition.Abort{}, errAbortsDamaged
	}
	return partition.Abort{ProducerID: r[0], FirstOffset: r[1], MarkerOffset: r[2], Settled: r[3]}, nil
}

// Aborts returns the aborted transactions that overlap the offsets from one up to another, which is
// not above the stable offset.
func (v View) Aborts(from, to int64) (found []partition.Abort, err error) {
	more := from < to
	for _, s := range v.segments[max(v.segmentAt(from), 0):] {
		if stored, recent := s.aborts.view(); !more || stored == 0 && len(recent) == 0 {
			continue
		}
		err := s.whileLive(func() (err error) {
			more, err = s.aborts.scan(from, func(a partition.Abort) bool {
				if a.FirstOffset < to {
					found = append(found, a)
				}
				return a.Settled < to
			})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Aborts is that of a View. The run must end with the log's last segment, where the markers may be.
func (r Run) Aborts(from, to int64) ([]partition.Abort, error) {
	return View{segments: r.segments}.Aborts(from, to)
}

// MustReplay reports whether a reader has met damage in a list of aborted transactions.
func (l *Log) MustReplay() bool {
	return slices.ContainsFunc(l.segments, func(s *segment) bool { return s.aborts.damaged.Load() })
}

// CloseToReplay is Close, after which Open rebuilds the damaged lists from their segments' batches.
func (l *Log) CloseToReplay() error {
	err := l.Close()
	for _, s := range l.segments {
		if s.aborts.damaged.Load() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, previousFile)), os.RemoveAll(filepath.Join(s.dir, checkpointFile)), durable.SyncDir(s.dir))
		}
	}
	return err
}
