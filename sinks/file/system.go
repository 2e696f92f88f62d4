package file

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// nameFault returns the cause if err, from creating a file below a folder, is owed to that file's path and
// would not befall every other. It returns nil for a disk that is full or failing.
func nameFault(folder string, err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case !fromSystem:
		return errors.New("a link leads out of the path's fixed folder")
	case slices.Contains(nameErrors, errno), errors.Is(err, fs.ErrPermission) && isWritable(folder):
		return errno
	}
	return nil
}
