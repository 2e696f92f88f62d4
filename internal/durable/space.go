package durable

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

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

// DefaultFloor returns the free bytes below which a broker stops storing, on a disk of this size.
func DefaultFloor(total int64) int64 { return min(1<<30, total/20) }

// SameDisk reports whether two paths that exist share their free space.
func SameDisk(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
