package file

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

func isWritable(dir string) bool { return unix.Access(dir, unix.W_OK|unix.X_OK) == nil }

// nameFault returns the cause if err, from creating a file below a folder, is owed to that file's path and
// would not befall every other. It returns nil for a disk that is full or failing.
func nameFault(folder string, err error) error {
	errno, fromSystem := errors.AsType[unix.Errno](err)
	switch {
	case !fromSystem:
		return errors.New("a link leads out of the path's fixed folder")
	case slices.Contains([]unix.Errno{unix.ENOTDIR, unix.EEXIST, unix.ENOENT, unix.ELOOP, unix.ENAMETOOLONG, unix.EILSEQ, unix.EINVAL, unix.EMLINK}, errno),
		errors.Is(err, fs.ErrPermission) && isWritable(folder):
		return errno
	}
	return nil
}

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
