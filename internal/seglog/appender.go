package seglog

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"github.com/tidwall/wal"

	"github.com/millrace/millrace/internal/durable"
)

// The library keeps the last file on the heap, in a buffer that grows by copying, so its files must be
// small, and it fsyncs at the end of each. That halves the speed of a busy log. So from the first entry
// of bulkBytes on, a writer puts the same bytes in the file directly.
const (
	libraryFileBytes = 2 << 20
	bulkBytes        = 32 << 10
)

// fileBytes returns the size that fills a file.
func (l *Log) fileBytes(direct bool) int64 {
	if direct {
		return l.options.FileBytes
	}
	return min(l.options.FileBytes, libraryFileBytes)
}

// appender adds entries to the last file. After one that fills it, it fsyncs that file
// and creates the next. After an error it is only closed.
type appender interface {
	append(index uint64, h header, parts [][]byte) error
	Close() error
}

// openAppender fails with wal.ErrCorrupt if the last file is not as the log left it.
func (l *Log) openAppender(e end, direct bool) (appender, error) {
	if direct {
		tail, err := os.OpenFile(l.path(e.tail.first), os.O_WRONLY, 0)
		return &directAppender{l, tail, e.tail.bytes}, err
	}
	library, err := wal.Open(l.dir, &wal.Options{
		NoSync: true, AllowEmpty: true, SegmentSize: int(l.fileBytes(false)), SegmentCacheSize: 1,
		DirPerms: durable.DirMode, FilePerms: durable.FileMode,
	})
	if err != nil {
		return nil, err
	}
	if last, _ := library.LastIndex(); last != e.last {
		return nil, errors.Join(wal.ErrCorrupt, library.Close())
	}
	return libraryAppender{library}, nil
}

type libraryAppender struct{ *wal.Log }

// scratch is shared by all logs, so that an idle one holds no buffers. It is for entries below bulkBytes.
type scratch struct {
	frame []byte
	batch wal.Batch
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) join(parts ...[]byte) []byte {
	s.frame = s.frame[:0]
	for _, part := range parts {
		s.frame = append(s.frame, part...)
	}
	return s.frame
}

func (a libraryAppender) append(index uint64, h header, parts [][]byte) error {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	s.batch.Clear()
	s.batch.Write(index, s.join(append([][]byte{h[:]}, parts...)...))
	if err := a.WriteBatch(&s.batch); err != nil {
		return err
	}
	return a.ClearCache() // or a file that was just filled would stay on the heap
}

// directAppender writes the bytes that the library would, straight from the caller's memory.
type directAppender struct {
	log   *Log
	tail  *os.File
	bytes int64
}

func (a *directAppender) append(index uint64, h header, parts [][]byte) error {
	head := append(binary.AppendUvarint(nil, uint64(headerBytes+h.dataBytes())), h[:]...)
	if parts = append([][]byte{head}, parts...); h.dataBytes() < bulkBytes { // a copy costs less than a call
		s := scratchPool.Get().(*scratch)
		defer scratchPool.Put(s)
		parts = [][]byte{s.join(parts...)}
	}
	for _, part := range parts {
		if _, err := a.tail.WriteAt(part, a.bytes); err != nil {
			return err
		}
		a.bytes += int64(len(part))
	}
	if a.bytes < a.log.options.FileBytes {
		return nil
	}
	if err := a.tail.Sync(); err != nil {
		return err
	}
	next, err := a.log.createFile(index + 1)
	if err != nil {
		return err
	}
	_ = a.tail.Close() // already fsynced
	a.tail, a.bytes = next, 0
	return nil
}

func (a *directAppender) Close() error { return a.tail.Close() }
