package seglog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tidwall/wal"

	"github.com/millrace/millrace/internal/durable"
)

// filesPerWriter bounds the library's list of files, which only grows while it is open.
const filesPerWriter = 1024

// writer is what a log holds only while it is being written.
type writer struct {
	appender
	direct bool
	tail   *os.File // our own descriptor of the last file, so that an fsync blocks no write
	format *os.File
	files  int
}

// Append writes one entry, made of parts in order. It is durable after the next Sync. After an
// error the entry is not in the log, and earlier ones still are.
func (l *Log) Append(parts ...[]byte) (Position, error) {
	position, err := l.append(parts)
	if err != nil {
		return Position{}, fmt.Errorf("append to log %s: %w", l.dir, err)
	}
	return position, nil
}

func (l *Log) append(parts [][]byte) (Position, error) {
	dataBytes := 0
	for _, part := range parts {
		dataBytes += len(part)
	}
	if dataBytes > MaxEntryBytes {
		return Position{}, fmt.Errorf("an entry of %d bytes is over the limit of %d", dataBytes, MaxEntryBytes)
	}
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if err := l.openWriter(l.goesDirect(dataBytes)); err != nil {
		return Position{}, err
	}
	before := l.end()
	position := Position{Index: before.last + 1, Offset: before.tail.bytes}
	h := newHeader(l.marker, position.Index, before.synced, dataBytes, parts)
	if err := l.writer.append(position.Index, h, parts); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "sync" {
			err = l.refuse(err) // not every system would tell our own descriptor too
		}
		// The appender's view is now wrong, and part of the entry may be in the file.
		return Position{}, errors.Join(err, l.abandonWriter())
	}
	written := prefixBytes(headerBytes+dataBytes) + int64(headerBytes+dataBytes)
	l.mu.Lock()
	l.last = position.Index
	l.tail().bytes += written
	l.totalBytes += written
	l.mu.Unlock()
	if position.Offset+written >= l.fileBytes(l.writer.direct) {
		l.followAppender()
	}
	return position, nil
}

// goesDirect chooses the appender for an entry, and charges the budget if that is the library. The caller holds appendMu.
func (l *Log) goesDirect(dataBytes int) bool {
	if dataBytes >= bulkBytes || l.writer != nil && l.writer.direct {
		return true
	}
	return !l.options.Budget.resize(&l.heapBytes, min(l.end().tail.bytes, libraryFileBytes)+headerBytes+int64(dataBytes))
}

// openWriter makes the log ready for a write. The caller holds appendMu.
func (l *Log) openWriter(direct bool) error {
	if l.writer != nil && direct && !l.writer.direct {
		if err := l.closeWriter(); err != nil {
			return err
		}
	}
	e := l.end()
	if e.refusal != nil || l.writer != nil {
		return e.refusal
	}
	if e.tail.bytes >= l.fileBytes(direct) {
		if err := l.startFile(); err != nil {
			return err
		}
	}
	w := writer{direct: direct}
	var err error
	if w.tail, err = l.openTail(); err != nil {
		return err
	}
	if w.format, err = os.OpenFile(l.formatPath(), os.O_WRONLY, 0); err != nil {
		return errors.Join(err, w.tail.Close())
	}
	if w.appender, err = l.openAppender(l.end(), direct); err != nil {
		err = errors.Join(err, w.tail.Close(), w.format.Close())
		// The last file was damaged after recovery. Leave it to the readers, who skip damage.
		if errors.Is(err, wal.ErrCorrupt) && l.end().tail.bytes > 0 && l.startFile() == nil {
			return l.openWriter(direct)
		}
		return err
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.writer = &w
	return nil
}

// openTail opens the last file, once its name is durable.
func (l *Log) openTail() (*os.File, error) {
	if err := durable.SyncDir(l.dir); err != nil {
		return nil, err
	}
	return os.OpenFile(l.path(l.end().tail.first), os.O_WRONLY, 0)
}

// followAppender catches up after a write that filled the last file: the appender has then fsynced it
// and created the next. The caller holds appendMu.
func (l *Log) followAppender() {
	l.syncMu.Lock()
	if e := l.end(); e.refusal != nil {
		// Our own fsync of that file has failed meanwhile, and Rollback must find it to be the last.
		_ = os.Remove(l.path(e.last + 1))
		l.syncMu.Unlock()
		return
	}
	w := l.writer
	l.addFile()
	w.recordSynced(l.end().synced)
	tail, err := l.openTail()
	if err == nil {
		_ = w.tail.Close() // already fsynced
		w.tail = tail
	}
	l.syncMu.Unlock()
	if w.files++; err != nil || w.files >= filesPerWriter {
		// Nothing is left to sync. If the trouble lasts, the next Append reports it.
		_ = l.closeWriter()
	}
}

// addFile notes that all entries are fsynced, and that an empty file follows them.
func (l *Log) addFile() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, file{first: l.last + 1})
	l.synced, l.syncedBytes = l.last, 0
}

// startFile begins a new last file. The caller holds appendMu, and there is no writer.
func (l *Log) startFile() error {
	next, err := l.createFile(l.end().last + 1)
	if err != nil {
		return err
	}
	l.addFile()
	return errors.Join(next.Close(), durable.SyncDir(l.dir))
}

// Seal fsyncs and ends the last file, which frees the log's memory and descriptors until the next
// Append.
func (l *Log) Seal() error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if err := l.closeWriter(); err != nil {
		return err
	}
	if e := l.end(); e.refusal != nil || e.tail.bytes == 0 {
		return e.refusal
	}
	return l.startFile()
}

// SetFileBytes changes Options.FileBytes. If it does, it fsyncs, and an error is that of Sync.
func (l *Log) SetFileBytes(bytes int64) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if bytes == l.options.FileBytes {
		return nil
	}
	err := l.closeWriter() // the library has its own copy of the size
	l.options.FileBytes = bytes
	return err
}

// abandonWriter cuts off what a failed write left, durably, since that may be a whole entry which is
// fsynced already. The caller holds appendMu.
func (l *Log) abandonWriter() error {
	l.syncMu.Lock()
	if err := errors.Join(l.writer.tail.Truncate(l.end().tail.bytes), l.writer.tail.Sync()); err != nil {
		_ = l.refuse(err) // closeWriter returns it
	}
	l.syncMu.Unlock()
	return l.closeWriter()
}

// closeWriter fsyncs and drops the writer, if there is one. The caller holds appendMu.
func (l *Log) closeWriter() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.options.Budget.resize(&l.heapBytes, 0)
	w := l.writer
	if w == nil {
		return nil
	}
	_, err := l.sync()
	l.writer = nil
	// Our own fsync has told whether the data is safe.
	_, _, _ = w.Close(), w.tail.Close(), w.format.Close()
	return err
}
