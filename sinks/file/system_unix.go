//go:build unix

package file

import (
	"os"

	"golang.org/x/sys/unix"
)

var nameErrors = []unix.Errno{unix.ENOTDIR, unix.EEXIST, unix.ENOENT, unix.ELOOP, unix.ENAMETOOLONG, unix.EILSEQ, unix.EINVAL, unix.EMLINK}

// isReserved is false of every element of a path: Unix gives none a meaning of its own.
func isReserved(string) bool { return false }

func isWritable(dir string) bool { return unix.Access(dir, unix.W_OK|unix.X_OK) == nil }

func syncOpenDir(dir *os.File) error { return dir.Sync() }

// renameByLink is renameNoReplace where the file system has no such call. After a crash between its two
// steps, the file has both names and gets a third, which repeats its lines.
func renameByLink(dir *os.File, from, to string) error {
	fd := int(dir.Fd())
	err := unix.Linkat(fd, from, fd, to, 0)
	if err == nil {
		err = unix.Unlinkat(fd, from, 0)
	}
	return os.NewSyscallError("rename by link", err)
}
