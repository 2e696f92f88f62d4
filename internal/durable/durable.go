// Package durable changes files so that the change outlives a power cut. Data is private to its owner.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The permissions of everything that the agent stores.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

// DefaultFloor returns the free bytes below which a broker stops storing, on a disk of this size.
func DefaultFloor(total int64) int64 { return min(1<<30, total/20) }

// SyncDir makes the names that were created, renamed or removed in dir durable.
func SyncDir(dir string) error {
	d, err := openToSync(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// MkdirAll creates dir and its missing parents, durably.
func MkdirAll(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, DirMode)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, DirMode)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A process that was killed may have made dir and not synced it, so sync in that case too.
	// A parent that we may not list was not made by us.
	if err := SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// WriteFile replaces path with data. After a crash the file holds the old content or the new, and
// a temporary file whose name begins with a dot may be left beside it.
func WriteFile(path string, data []byte) error {
	if err := replaceFile(path, data); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveTemporaries removes what interrupted calls of WriteFile left in dir. Nothing else in dir
// may begin with a dot, and nobody may be writing there.
func RemoveTemporaries(dir string) error {
	names, err := fs.Glob(os.DirFS(dir), ".*")
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}
