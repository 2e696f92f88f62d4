package consume

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	filePipeLocalInformation = 24
	filePipeClosingState     = 4
)

// pipeInfo is FILE_PIPE_LOCAL_INFORMATION.
type pipeInfo struct {
	_        [8]uint32
	state, _ uint32
}

func isBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

// hasLostReader is false of what is no pipe, for which the query fails.
func hasLostReader(handle uintptr) bool {
	var info pipeInfo
	err := windows.NtQueryInformationFile(windows.Handle(handle), new(windows.IO_STATUS_BLOCK),
		(*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), filePipeLocalInformation)
	return err == nil && info.state == filePipeClosingState
}
