package file

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// renameNoReplace renames within dir, and fails with fs.ErrExist when the new name is taken.
func renameNoReplace(dir *os.File, from, to string) error {
	err := unix.Renameat2(int(dir.Fd()), from, int(dir.Fd()), to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) { // as on NFS
		return renameByLink(dir, from, to)
	}
	return os.NewSyscallError("rename", err)
}
