//go:build unix

package durable

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

func openToSync(dir string) (*os.File, error) { return os.Open(dir) }

func replaceFile(path string, data []byte) error {
	return renameio.WriteFile(path, data, FileMode, renameio.WithTempDir(filepath.Dir(path)))
}

// Space returns the bytes that an ordinary user can still write to the disk that holds dir, and
// the disk's size.
func Space(dir string) (free, total int64, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	blockBytes := uint64(disk.Bsize)
	return int64(disk.Bavail * blockBytes), int64(disk.Blocks * blockBytes), nil
}

// SameDisk reports whether two paths that exist share their free space.
func SameDisk(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
