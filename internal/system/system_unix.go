//go:build unix

package system

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	errAddressInUse     = unix.EADDRINUSE
	errRefused          = unix.ECONNREFUSED
	errReset            = unix.ECONNRESET
	errBrokenConnection = unix.EPIPE
)

// MaxOpenFiles returns how many descriptors the process may have.
func MaxOpenFiles() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}

// OpenToRead opens a file, which can still be renamed and removed. It doesn't hang on a FIFO.
func OpenToRead(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// OpenFolder opens a folder to list it, and refuses anything else.
func OpenFolder(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// ForeignOwner tells root who owns path, if that is another user, who could not read what root puts there.
func ForeignOwner(path string) (uid uint32, foreign bool) {
	var info unix.Stat_t
	foreign = os.Geteuid() == 0 && unix.Stat(path, &info) == nil && info.Uid != 0
	return info.Uid, foreign
}
