// Package seglog is an append-only log of checksummed entries, in tidwall/wal's files.
//
// That library does the writing, but for bulk traffic (appender.go). Recovery, reading, group fsync and
// deletion are done here, because the library has no checksums, can't open a torn file, loads whole
// files to read them, and blocks everyone while it syncs. The bytes are described in
// docs/formats/segment-log.md.
//
// Only the last file can hold bytes that are not fsynced, so only that one is scanned at start.
package seglog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/durable"
)

const (
	defaultFileBytes = 16 << 20
	// maxPooledBytes keeps one huge entry from pinning a buffer.
	maxPooledBytes = 2 << 20
)

var (
	errClosed   = errors.New("the log is closed")
	errReadOnly = errors.New("the log is open for inspection only")
)

// Options are a log's settings. The zero value is ready to use.
type Options struct {
	// FileBytes is the size from which the next entry starts a new file. The library ends its own sooner.
	FileBytes int64
	// Budget, if set, bounds the memory of all the logs that share it.
	Budget *Budget
	// OnDamage is told once of each damaged place that Open or a Reader meets.
	OnDamage func(Damage)
}

// Position locates an entry. Indexes are consecutive from 1.
type Position struct {
	Index uint64
	// Offset is where the entry starts in its file. It only saves a scan: zero or wrong is harmless.
	Offset int64
}

// Log is one directory of entries. Its methods are safe for concurrent use.
type Log struct {
	dir      string
	options  Options
	marker   marker
	readOnly bool

	// Locks are taken in this order. Readers need only mu, which is never held during I/O.
	appendMu  sync.Mutex // held to write, or to change files
	syncMu    sync.Mutex // held to fsync, since of two concurrent calls only one would see an error
	writer    *writer    // changed under both; nil until the first write, and all is synced then
	heapBytes int64      // its share of the budget, under appendMu

	mu          sync.Mutex
	files       []file // never empty
	totalBytes  int64
	last        uint64
	synced      uint64
	syncedBytes int64 // of the last file
	refusal     error // why Append and Sync fail, if they must
	reported    map[damagePlace]bool
}

// Open creates the log in dir, or recovers it. All that it keeps is fsynced when it returns. The
// caller must be the only writer of dir.
func Open(dir string, options Options) (*Log, error) {
	l := newLog(dir, options)
	err := durable.MkdirAll(dir)
	if err == nil {
		err = l.recover()
	}
	if err != nil {
		return nil, fmt.Errorf("open log %s: %w", dir, err)
	}
	return l, nil
}

// Inspect opens the log in dir to read what it holds now. It changes nothing, and another process
// may be writing. The error wraps fs.ErrNotExist if there is no log.
func Inspect(dir string, onDamage func(Damage)) (*Log, error) {
	l := newLog(dir, Options{OnDamage: onDamage})
	l.readOnly, l.refusal = true, errReadOnly
	if err := l.recover(); err != nil {
		return nil, fmt.Errorf("read log %s: %w", dir, err)
	}
	return l, nil
}

// Exists returns an error that wraps fs.ErrNotExist if dir holds no log.
func Exists(dir string) error {
	_, err := newLog(dir, Options{}).readFormat()
	return err
}

func newLog(dir string, options Options) *Log {
	options.FileBytes = cmp.Or(options.FileBytes, defaultFileBytes)
	return &Log{dir: dir, options: options, reported: map[damagePlace]bool{}}
}

// Bounds returns the first index, the last that is fsynced, and the last. In an empty log, last is
// first-1.
func (l *Log) Bounds() (first, synced, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.files[0].first, l.synced, l.last
}

// Size returns the bytes in all of the log's files.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totalBytes
}

// HasFileBefore reports whether DropBefore would delete anything.
func (l *Log) HasFileBefore(index uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.files) > 1 && l.files[1].first <= index
}

// DropBefore deletes the files that hold only entries below index. The last file always stays; Seal
// first to be rid of its entries too. It needs no free space.
func (l *Log) DropBefore(index uint64) error {
	if l.readOnly {
		return errReadOnly
	}
	for {
		l.mu.Lock()
		if len(l.files) < 2 || l.files[1].first > index {
			l.mu.Unlock()
			return nil
		}
		oldest := l.files[0]
		l.files = l.files[1:]
		l.totalBytes -= oldest.bytes
		l.mu.Unlock()
		if err := l.remove(oldest); err != nil {
			l.mu.Lock()
			l.files = slices.Insert(l.files, 0, oldest)
			l.totalBytes += oldest.bytes
			l.mu.Unlock()
			return err
		}
	}
}

// remove is safe behind the library's back, which touches old files only to read or truncate them.
// It waits for appendMu because the library lists the directory when a writer opens.
func (l *Log) remove(f file) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if err := os.Remove(l.path(f.first)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close fsyncs the log and releases its memory and descriptors.
func (l *Log) Close() error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	err := l.closeWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = errClosed
	return err
}

// tail returns the last file. The caller holds mu.
func (l *Log) tail() *file { return &l.files[len(l.files)-1] }

// end is a snapshot of the log's writing end.
type end struct {
	tail         file
	last, synced uint64
	refusal      error
}

func (l *Log) end() end {
	l.mu.Lock()
	defer l.mu.Unlock()
	return end{*l.tail(), l.last, l.synced, l.refusal}
}
