// Package walstate knows what a WAL channel keeps on disk, for the channel and for 'agent wal'.
// docs/formats/wal-channel.md describes it.
package walstate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

// A channel's folder in the data directory holds its log or, if that lies elsewhere, a link to it.
// So the data directory always knows of every log that may hold events.
const (
	logName  = "log"
	linkName = "location"
)

// ChannelsDir returns the folder that holds each WAL channel's state under the channel's name.
func ChannelsDir(dataDir string) string { return filepath.Join(dataDir, "channels", "wal") }

// locate returns where the channel's log was last kept, and whether that is outside stateDir.
func locate(stateDir string) (dir string, elsewhere bool, err error) {
	dir, err = os.Readlink(filepath.Join(stateDir, linkName))
	if errors.Is(err, fs.ErrNotExist) {
		return filepath.Join(stateDir, logName), false, nil
	}
	return dir, true, err
}

// Place creates and returns the folder for the channel's log: dir, or one in stateDir if dir is empty.
// It refuses to leave undelivered events behind in another, or on a disk that is not mounted.
func Place(stateDir, dir string) (string, error) {
	dir = cmp.Or(dir, filepath.Join(stateDir, logName))
	before, _, err := locate(stateDir)
	if err != nil {
		return "", err
	}
	// A log in dir alone is this one: it has stayed, or been moved there.
	if !holdsLog(dir) || holdsLog(before) && !sameFolder(before, dir) {
		batches, err := Undelivered(stateDir)
		if err != nil {
			return "", err
		}
		if batches > 0 {
			return "", fmt.Errorf("%s still holds %d undelivered batches: drain them first, or move that folder to %s", before, batches, dir)
		}
	}
	return dir, errors.Join(durable.MkdirAll(stateDir), durable.MkdirAll(dir))
}

// Link records that the channel's log is in dir. It is called once that log exists, so that a link to
// a folder without one means that something is wrong.
func Link(stateDir, dir string) error {
	before, wasElsewhere, err := locate(stateDir)
	if err != nil || before == dir {
		return err
	}
	link := filepath.Join(stateDir, linkName)
	if wasElsewhere {
		err = os.Remove(link)
	}
	if err == nil && dir != filepath.Join(stateDir, logName) {
		err = os.Symlink(dir, link)
	}
	return errors.Join(err, durable.SyncDir(stateDir))
}

// holdsLog is also true of a log that can't be read, whose error is then shown when it is opened.
func holdsLog(dir string) bool { return !errors.Is(seglog.Exists(dir), fs.ErrNotExist) }

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// Snapshot is a read-only view of a channel, which may be running.
type Snapshot struct {
	*seglog.Log
	Dir string
	// Next is the index of the first undelivered entry.
	Next uint64
	// CursorError says that the cursor is damaged, or points at files that are missing.
	CursorError error
}

// Inspect reads a channel's state. The error wraps fs.ErrNotExist if it never had a log.
func Inspect(stateDir string, onDamage func(seglog.Damage)) (Snapshot, error) {
	dir, elsewhere, err := locate(stateDir)
	if err != nil {
		return Snapshot{}, err
	}
	if elsewhere && !holdsLog(dir) {
		return Snapshot{}, fmt.Errorf("the channel's log was in %s, and is gone: mount or restore it, or remove %s to give its events up",
			dir, filepath.Join(stateDir, linkName))
	}
	s := Snapshot{Dir: dir}
	if s.Next, s.CursorError = ReadCursor(dir); s.CursorError != nil && !errors.Is(s.CursorError, ErrDamagedCursor) {
		return Snapshot{}, s.CursorError
	}
	if s.Log, err = seglog.Inspect(dir, onDamage); err != nil {
		return Snapshot{}, err
	}
	if missing := Missing(s.Log, s.Next); missing != nil {
		// A running agent moves the cursor on before it deletes a file.
		again, _ := ReadCursor(dir)
		s.CursorError = Missing(s.Log, again)
	}
	s.Next = Resume(s.Log, s.Next)
	return s, nil
}

// Missing fails if files were deleted that the cursor does not show as delivered.
func Missing(log *seglog.Log, cursor uint64) error {
	if first, _, _ := log.Bounds(); cursor > 0 && cursor < first {
		return fmt.Errorf("entries %d to %d are missing, and are lost unless the cursor is an old one", cursor, first-1)
	}
	return nil
}

// Resume returns the first undelivered index, given a cursor that may lie before the log's first
// file, or beyond its last entry.
func Resume(log *seglog.Log, cursor uint64) uint64 {
	first, _, last := log.Bounds()
	return min(max(cursor, first), last+1)
}

// Undelivered counts the entries that no sink has acknowledged.
func Undelivered(stateDir string) (uint64, error) {
	s, err := Inspect(stateDir, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	_, _, last := s.Bounds()
	return last + 1 - s.Next, nil
}
