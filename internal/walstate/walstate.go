// Package walstate knows what a WAL channel keeps on disk, for the channel and for 'agent wal'.
// docs/formats/wal-channel.md describes it.
package walstate

import (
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

// Place records that the channel's log is to be in dir, or in stateDir if dir is empty, and returns
// that place. It refuses to leave undelivered events behind in another.
func Place(stateDir, dir string) (string, error) {
	elsewhere := dir != ""
	if !elsewhere {
		dir = filepath.Join(stateDir, logName)
	}
	before, wasElsewhere, err := locate(stateDir)
	if err != nil {
		return "", err
	}
	if err := checkMove(stateDir, before, dir); err != nil {
		return "", err
	}
	if err := errors.Join(durable.MkdirAll(stateDir), durable.MkdirAll(dir)); err != nil {
		return "", err
	}
	if before == dir && wasElsewhere == elsewhere {
		return dir, nil
	}
	link := filepath.Join(stateDir, linkName)
	if wasElsewhere {
		err = os.Remove(link)
	}
	if err == nil && elsewhere {
		err = os.Symlink(dir, link)
	}
	return dir, errors.Join(err, durable.SyncDir(stateDir))
}

func checkMove(stateDir, before, dir string) error {
	beforeInfo, beforeErr := os.Stat(before)
	dirInfo, dirErr := os.Stat(dir)
	if dirErr == nil && (beforeErr != nil || os.SameFile(beforeInfo, dirInfo)) {
		return nil // it is the same folder, or has been moved to the new place
	}
	batches, err := Undelivered(stateDir)
	if err == nil && batches > 0 {
		err = fmt.Errorf("%s still holds %d undelivered batches: drain them first, or move that folder to %s", before, batches, dir)
	}
	return err
}

// Snapshot is a read-only view of a channel, which may be running.
type Snapshot struct {
	*seglog.Log
	Dir string
	// Next is the index of the first undelivered entry.
	Next uint64
	// CursorError is ErrDamagedCursor, or nil.
	CursorError error
}

// Inspect reads a channel's state. The error wraps fs.ErrNotExist if it never had a log.
func Inspect(stateDir string, onDamage func(seglog.Damage)) (Snapshot, error) {
	dir, elsewhere, err := locate(stateDir)
	if err != nil {
		return Snapshot{}, err
	}
	if _, err := os.Stat(dir); elsewhere && errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, fmt.Errorf("the channel's log was in %s, which is gone: mount or restore it, or remove %s to give its events up",
			dir, filepath.Join(stateDir, linkName))
	}
	s := Snapshot{Dir: dir}
	if s.Next, s.CursorError = ReadCursor(dir); s.CursorError != nil && !errors.Is(s.CursorError, ErrDamagedCursor) {
		return Snapshot{}, s.CursorError
	}
	if s.Log, err = seglog.Inspect(dir, onDamage); err != nil {
		return Snapshot{}, err
	}
	s.Next = Resume(s.Log, s.Next)
	return s, nil
}

// Resume returns the first undelivered index, given a cursor that a crash may have left behind the
// log's first file, or damage ahead of its last entry.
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
