package seglog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"sync"

	"github.com/millrace/millrace/internal/system"
)

// Entry is what one Append wrote.
type Entry struct {
	Position
	// Data belongs to the caller until the reader's next call.
	Data []byte
}

// Reader reads a log's fsynced entries in order. It is for one goroutine, and blocks no writer.
type Reader struct {
	log     *Log
	wanted  Position // no earlier entry is returned
	scanner *scanner
	first   uint64   // of the file that is open, or zero
	path    string   // of that file
	at      Position // what should come next in that file
}

var scannerPool = sync.Pool{New: func() any { return new(scanner) }}

// NewReader returns a reader that starts at from or, if that was dropped, at the first entry.
func (l *Log) NewReader(from Position) *Reader {
	s := scannerPool.Get().(*scanner)
	s.marker = l.marker
	return &Reader{log: l, wanted: from, scanner: s}
}

// Position returns where the reader will go on. It is past any damage that Next has skipped.
func (r *Reader) Position() Position { return r.wanted }

// Next returns the next whole entry, skipping and reporting damage. It returns io.EOF after the
// last fsynced one, and may be called again after any error.
func (r *Reader) Next() (Entry, error) {
	for {
		span := r.log.spanOf(r.wanted.Index)
		if r.wanted.Index < span.first {
			r.wanted = Position{Index: span.first}
		}
		if r.wanted.Index > span.last {
			if span.first != r.first {
				r.closeFile() // or its space would stay taken once it is deleted
			}
			return Entry{}, io.EOF
		}
		entry, found, err := r.nextIn(span)
		if err != nil {
			return Entry{}, fmt.Errorf("read log %s at entry %d: %w", r.log.dir, r.wanted.Index, err)
		}
		if found {
			r.wanted = r.at
			return entry, nil
		}
		r.wanted = Position{Index: span.last + 1}
	}
}

// nextIn returns the wanted entry or a later one, if the span holds any.
func (r *Reader) nextIn(span span) (Entry, bool, error) {
	r.scanner.end = span.bytes
	if span.first != r.first {
		if err := r.open(span); errors.Is(err, fs.ErrNotExist) {
			r.reportMissing(span)
			return Entry{}, false, nil
		} else if err != nil {
			return Entry{}, false, err
		}
		if entry, found, err := r.jump(); found || err != nil {
			return entry, found, err
		}
	}
	for {
		f, found, err := r.scanner.next(r.at.Offset, r.at.Index)
		if err != nil {
			return Entry{}, false, err
		}
		if !found || f.index > span.last {
			f = frame{start: span.bytes, index: span.last + 1}
		}
		// Damage wholly before the wanted entry is none of this reader's business.
		if gap, ok := gapBefore(f, r.path, r.at); ok && (f.index > r.wanted.Index || r.at.Index >= r.wanted.Index) {
			r.log.report(gap)
		}
		if f.index > span.last {
			r.at = Position{f.index, f.start}
			return Entry{}, false, nil
		}
		r.at = Position{f.index + 1, f.end}
		if f.index >= r.wanted.Index {
			return Entry{Position{f.index, f.start}, f.data}, true, nil
		}
	}
}

// open moves to the start of a span's file.
func (r *Reader) open(span span) (err error) {
	r.closeFile()
	r.path = r.log.path(span.first)
	if r.scanner.file, err = system.OpenToRead(r.path); err != nil {
		return err
	}
	r.first, r.at = span.first, Position{Index: span.first}
	return nil
}

// jump returns the wanted entry if its offset proves right.
func (r *Reader) jump() (Entry, bool, error) {
	if r.wanted.Offset <= 0 || r.wanted.Index == r.first {
		return Entry{}, false, nil
	}
	f, found, err := r.scanner.at(r.wanted.Offset)
	if !found || f.index != r.wanted.Index {
		return Entry{}, false, err
	}
	r.at = Position{f.index + 1, f.end}
	return Entry{r.wanted, f.data}, true, nil
}

// reportMissing reports a file that is gone, unless the log or the inspected process dropped it.
func (r *Reader) reportMissing(span span) {
	if first, _, _ := r.log.Bounds(); first <= span.first && !r.log.readOnly {
		r.log.report(Damage{Path: r.path, FirstIndex: span.first, Entries: span.last + 1 - span.first})
	}
}

func (r *Reader) closeFile() {
	if r.scanner.file != nil {
		_ = r.scanner.file.Close() // only read
	}
	r.scanner.file, r.scanner.buffer, r.first = nil, r.scanner.buffer[:0], 0
}

// Close releases the reader's descriptor and the last entry's data. It never fails.
func (r *Reader) Close() error {
	if r.scanner == nil {
		return nil
	}
	r.closeFile()
	if cap(r.scanner.buffer) <= maxPooledBytes {
		scannerPool.Put(r.scanner)
	}
	r.scanner = nil
	return nil
}

// span is the fsynced part of one file.
type span struct {
	file
	last uint64
}

// spanOf returns the span that holds index, or the nearest one.
func (l *Log) spanOf(index uint64) span {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := max(1, sort.Search(len(l.files), func(i int) bool { return l.files[i].first > index }))
	if next == len(l.files) {
		return span{file{l.tail().first, l.syncedBytes}, l.synced}
	}
	return span{l.files[next-1], l.files[next].first - 1}
}
