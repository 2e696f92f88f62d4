package seglog

import (
	"errors"
	"fmt"
)

// Sync makes every entry appended so far durable, and returns the last durable index. Appends go on
// meanwhile, and the next call covers them all.
//
// After a failed fsync nobody knows what reached the disk, and a second one would claim success. So
// Append and Sync then fail until Rollback.
func (l *Log) Sync() (uint64, error) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.sync()
}

// sync is Sync for a caller that holds syncMu.
func (l *Log) sync() (uint64, error) {
	e := l.end()
	if e.refusal != nil || e.synced == e.last {
		return e.synced, e.refusal
	}
	if err := l.writer.tail.Sync(); err != nil {
		return e.synced, l.refuse(err)
	}
	l.writer.recordSynced(e.last)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced, l.syncedBytes = e.last, e.tail.bytes
	return e.last, nil
}

// recordSynced updates the mark. A failure only leaves it lagging, which recovery allows for.
func (w *writer) recordSynced(index uint64) { _, _ = w.format.WriteAt(encodeMark(index), 0) }

func (l *Log) refuse(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = fmt.Errorf("entries after %d may not be on disk: %w", l.synced, cause)
	return l.refusal
}

// Rollback makes a log whose Sync failed usable again, by removing every entry after the last good
// fsync. Their indexes will be used again; Bounds tells what is left. It does nothing to a healthy log.
func (l *Log) Rollback() error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if refusal := l.end().refusal; refusal == nil || l.readOnly || errors.Is(refusal, errClosed) {
		return refusal
	}
	_ = l.closeWriter() // returns the refusal that we are here to end
	l.mu.Lock()
	kept := file{l.tail().first, l.syncedBytes}
	l.mu.Unlock()
	if err := l.cutFile(kept); err != nil {
		return fmt.Errorf("roll log %s back: %w", l.dir, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totalBytes -= l.tail().bytes - kept.bytes
	*l.tail() = kept
	l.last, l.refusal = l.synced, nil
	return nil
}
