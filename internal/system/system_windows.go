package system

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

const (
	errAddressInUse     = windows.WSAEADDRINUSE
	errRefused          = windows.WSAECONNREFUSED
	errReset            = windows.WSAECONNRESET
	errBrokenConnection = windows.WSAECONNABORTED
)

// MaxOpenFiles returns how many handles the process may have, which Windows fixes.
func MaxOpenFiles() uint64 { return 1 << 24 }

// OpenToRead opens a file, which can still be renamed and removed.
func OpenToRead(path string) (*os.File, error) { return OpenShared(path, windows.GENERIC_READ) }

// OpenFolder opens a folder to list it. With anything else, the listing fails.
func OpenFolder(path string) (*os.File, error) { return OpenToRead(path) }

// OpenShared opens a file or folder with these access rights. Unlike os.OpenFile, it lets others
// rename and remove it meanwhile.
func OpenShared(path string, access uint32) (*os.File, error) {
	const everything = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	handle, err := windows.CreateFile(name, access, everything, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// ForeignOwner finds none: a new file takes its folder's rights, whoever makes it.
func ForeignOwner(string) (uid uint32, foreign bool) { return 0, false }
