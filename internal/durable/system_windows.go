package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/millrace/millrace/internal/system"
)

// openToSync asks for the right to write, without which Windows flushes nothing.
func openToSync(dir string) (*os.File, error) { return system.OpenShared(dir, windows.GENERIC_WRITE) }

// replaceFile does what renameio does on Unix, for which alone that is made.
func replaceFile(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

// Space returns the bytes that this user can still write to the disk that holds dir, and the disk's size.
func Space(dir string) (free, total int64, err error) {
	var freeBytes, totalBytes uint64
	name, err := windows.UTF16PtrFromString(dir + `\`) // a share's name needs it
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &freeBytes, &totalBytes, nil)
	}
	if err != nil {
		return 0, 0, &fs.PathError{Op: "measure free space", Path: dir, Err: err}
	}
	return int64(freeBytes), int64(totalBytes), nil
}

// SameDisk reports whether two paths that exist share their free space.
func SameDisk(a, b string) bool {
	first, firstErr := volumeOf(a)
	second, secondErr := volumeOf(b)
	return firstErr == nil && secondErr == nil && first == second
}

func volumeOf(path string) (serial uint32, err error) {
	f, err := system.OpenShared(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var info windows.ByHandleFileInformation
	err = windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info)
	return info.VolumeSerialNumber, err
}
