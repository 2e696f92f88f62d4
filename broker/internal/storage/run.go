package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

// cleanedFile says how far a segment is compacted. Without it, the segment is compacted again.
const cleanedFile = "cleaned"

var cleanedFormat = envelope.Format{Magic: "MRCL", Version: 1}

// pieceBytes is how much of a Run is read at a time. Whoever removes a segment waits for that.
const pieceBytes = 1 << 20

// Run is consecutive segments that take no more appends. Like a View it needs no lock, and its
// methods return ErrRetired when it is out of date.
type Run struct {
	segments []*segment // and then the one that follows them
}

// Sealed returns all segments but the last, numbered as in Segments. The log must have one.
func (l *Log) Sealed() Run { return Run{l.segments} }

// Slice returns the segments from first up to end.
func (r Run) Slice(first, end int) Run { return Run{r.segments[first : end+1]} }

// Start returns the run's first offset.
func (r Run) Start() int64 { return r.segments[0].base }

// End returns the first offset of the segment that follows.
func (r Run) End() int64 { return r.segments[len(r.segments)-1].base }

func (r Run) members() []*segment { return r.segments[:len(r.segments)-1] }

// Batches yields the batches that reach beyond offset, and then any error. It passes over those that
// are lost. A batch is valid until the next, and the caller may take its time over it.
func (r Run) Batches(offset int64) iter.Seq2[records.Batch, error] {
	return func(yield func(records.Batch, error) bool) {
		var p piece
		for _, s := range r.members()[max(View{segments: r.members()}.segmentAt(offset), 0):] {
			p.next = s.index.find(func(p point) bool { return p.offset <= offset })
			for p.more = true; p.more; {
				if err := p.read(s); err != nil {
					yield(nil, err)
					return
				}
				start := 0
				for _, end := range p.ends {
					b := records.Batch(p.data[start:end])
					if start = end; b.EndOffset() > offset && !yield(b, nil) {
						return
					}
				}
			}
		}
	}
}

// piece is a copy of some of a segment's batches.
type piece struct {
	data []byte
	ends []int
	next seglog.Position
	more bool
}

func (p *piece) read(s *segment) error {
	p.data, p.ends, p.more = p.data[:0], p.ends[:0], false
	return s.scan(p.next, func(b records.Batch, at seglog.Position) bool {
		if p.next, p.more = at, len(p.data) >= pieceBytes; !p.more {
			p.data = append(p.data, b...)
			p.ends = append(p.ends, len(p.data))
		}
		return !p.more
	})
}

// MarkCleaned takes note that compaction found nothing to change in a run of one segment.
func (r Run) MarkCleaned(c partition.Cleaned) error {
	s := r.segments[0]
	return s.whileLive(func() error { return s.writeCleaned(c) })
}

// whileLive calls change unless the segment is retired, and keeps it from that meanwhile. So nothing is
// written to the folder of a log that is closed, and perhaps removed.
func (s *segment) whileLive(change func() error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.retired {
		return ErrRetired
	}
	return change()
}

func (s *segment) writeCleaned(c partition.Cleaned) error {
	if c == s.describeCleaned() {
		return nil
	}
	payload, err := binary.Append(nil, binary.BigEndian, c)
	if err == nil {
		err = durable.WriteFile(filepath.Join(s.dir, cleanedFile), cleanedFormat.Wrap(payload))
	}
	if err == nil {
		s.cleaned.Store(&c)
	}
	return err
}

func (s *segment) readCleaned() error {
	path := filepath.Join(s.dir, cleanedFile)
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = cleanedFormat.Unwrap(data)
	}
	var c partition.Cleaned
	if err == nil {
		_, err = binary.Decode(data, binary.BigEndian, &c)
	}
	switch {
	case err == nil:
		s.cleaned.Store(&c)
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, envelope.ErrDamaged):
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func (s *segment) describeCleaned() partition.Cleaned {
	if c := s.cleaned.Load(); c != nil {
		return *c
	}
	return partition.Cleaned{}
}
