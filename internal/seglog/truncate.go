package seglog

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/millrace/millrace/internal/durable"
)

// Truncate durably removes the entries after last from the log in dir, which must not be open. Their
// indexes will be used again. A crash leaves the log ending anywhere from last to its old end.
func Truncate(dir string, last uint64) error {
	if err := newLog(dir, Options{}).truncate(last); err != nil {
		return fmt.Errorf("cut log %s back to entry %d: %w", dir, last, err)
	}
	return nil
}

func (l *Log) truncate(last uint64) error {
	mark, err := l.readFormat()
	if err != nil {
		return err
	}
	// The mark goes first, or recovery would take the missing entries for damage.
	if err := l.lowerMark(min(mark, last)); err != nil {
		return err
	}
	files, err := l.listFiles()
	if err != nil {
		return err
	}
	for _, f := range slices.Backward(files) {
		if f.first <= last {
			return l.cutAfter(f, last)
		}
		if err := errors.Join(os.Remove(l.path(f.first)), durable.SyncDir(l.dir)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) lowerMark(synced uint64) error {
	format, err := os.OpenFile(l.formatPath(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = format.WriteAt(encodeMark(synced), 0)
	return errors.Join(err, format.Sync(), format.Close())
}

// cutAfter ends a file with its last whole entry up to last.
func (l *Log) cutAfter(f file, last uint64) error {
	handle, err := os.Open(l.path(f.first))
	if err != nil {
		return err
	}
	defer handle.Close()
	s := scanner{file: handle, end: f.bytes, marker: l.marker}
	for kept := (Position{Index: f.first}); ; {
		next, found, err := s.next(kept.Offset, kept.Index)
		if err != nil {
			return err
		}
		if !found || next.index > last {
			return l.cutFile(file{f.first, kept.Offset})
		}
		kept = Position{next.index + 1, next.end}
	}
}
