package disk

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/millrace/millrace/internal/system"
)

// basicInfo is FILE_BASIC_INFO, which alone has the time of a file's last change.
type basicInfo struct {
	_             [0]int64 // its alignment
	_, _          windows.Filetime
	written       windows.Filetime
	changed       windows.Filetime
	attributes, _ uint32
}

// statAt opens the file, since its folder's entry lags behind while a writer has it open.
func statAt(path string) (info Info, regular bool, err error) {
	f, err := system.OpenShared(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return Info{}, false, errors.Unwrap(err) // the caller names the path
	}
	defer f.Close()
	return statOf(f)
}

// statOf takes the file's index for its inode. On NTFS that holds a count of how often it was used.
func statOf(f *os.File) (info Info, regular bool, err error) {
	handle := windows.Handle(f.Fd())
	if kind, err := windows.GetFileType(handle); err != nil || kind != windows.FILE_TYPE_DISK {
		return Info{}, false, err
	}
	var file windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(handle, &file); err != nil {
		return Info{}, false, err
	}
	var basic basicInfo
	if err := windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))); err != nil {
		return Info{}, false, err
	}
	stamp := Stamp{
		Inode:    uint64(file.FileIndexHigh)<<32 | uint64(file.FileIndexLow),
		Size:     int64(file.FileSizeHigh)<<32 | int64(file.FileSizeLow),
		Modified: basic.written.Nanoseconds(),
		Changed:  basic.changed.Nanoseconds(),
	}
	return Info{stamp, uint64(file.VolumeSerialNumber), file.NumberOfLinks == 0}, basic.attributes&windows.FILE_ATTRIBUTE_DIRECTORY == 0, nil
}

// LeadingHole knows of none, so that zeros are read: on Windows, a file has holes only if its writer asks for them.
func LeadingHole(*os.File) int64 { return 0 }
