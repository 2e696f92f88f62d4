package file

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/system"
)

// nameErrors has Windows's own errors, and those that os.Root turns some of them into.
var nameErrors = []syscall.Errno{
	windows.ERROR_FILE_NOT_FOUND, windows.ERROR_PATH_NOT_FOUND, windows.ERROR_FILE_EXISTS, windows.ERROR_ALREADY_EXISTS,
	windows.ERROR_INVALID_NAME, windows.ERROR_FILENAME_EXCED_RANGE, windows.ERROR_DIRECTORY, windows.ERROR_CANT_RESOLVE_FILENAME,
	syscall.EEXIST, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL,
}

// isReserved reports whether Windows would refuse an element of a path, or take it for another, for a
// device such as NUL, or for more than one.
func isReserved(element string) bool {
	return element != "" && element != "." &&
		(strings.ContainsAny(element, `\:*?"<>|`) || strings.TrimRight(element, ". ") != element || !filepath.IsLocal(element))
}

func isWritable(dir string) bool {
	f, err := system.OpenShared(dir, windows.GENERIC_WRITE)
	return err == nil && f.Close() == nil
}

func syncOpenDir(dir *os.File) error { return durable.SyncDir(dir.Name()) }

// renameNoReplace renames within dir, and fails with fs.ErrExist when the new name is taken.
func renameNoReplace(dir *os.File, from, to string) error {
	source, err := windows.UTF16PtrFromString(filepath.Join(dir.Name(), from))
	if err != nil {
		return err
	}
	target, err := windows.UTF16PtrFromString(filepath.Join(dir.Name(), to))
	if err != nil {
		return err
	}
	return os.NewSyscallError("rename", windows.MoveFileEx(source, target, 0))
}
