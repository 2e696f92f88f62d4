package exec

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
	peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")
)

// startGroup starts cmd in a job, which its children join. Windows ends them all when the job is
// closed, also by the agent's death. The command is held until it is in the job, so that no child slips out.
func startGroup(cmd *exec.Cmd) (end func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	end = func() { _ = windows.CloseHandle(job) } // fails only for a handle that is not open
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	var joinErr error
	err = cmd.Process.WithHandle(func(process uintptr) { joinErr = join(job, windows.Handle(process)) })
	if err := errors.Join(err, joinErr); err != nil {
		end()
		_, _ = cmd.Process.Kill(), cmd.Wait() // it never ran
		return nil, fmt.Errorf("put the process in a job: %w", err)
	}
	return end, nil
}

func join(job, process windows.Handle) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// pipeEnds makes a named pipe, since a read of any other can have no deadline.
func pipeEnds() (readEnd, writeEnd *os.File, err error) {
	path := `\\.\pipe\millrace-` + rand.Text()
	handle, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(path),
		windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, 1, 0, readBytes, 0, nil)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	readEnd = os.NewFile(uintptr(handle), path)
	if writeEnd, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return nil, nil, errors.Join(err, readEnd.Close())
	}
	return readEnd, writeEnd, nil
}

// readNow does not wait, and gives nothing for any error. It tries again if finish interrupts it.
func (p *pipe) readNow(buffer []byte) int {
	for p.holdsBytes() && p.readEnd.SetReadDeadline(time.Time{}) == nil {
		if n, err := p.readEnd.Read(buffer); n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n
		}
	}
	return 0
}

func (p *pipe) holdsBytes() bool {
	var held uint32
	if raw, err := p.readEnd.SyscallConn(); err == nil {
		_ = raw.Control(func(handle uintptr) { _, _, _ = peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&held)), 0) })
	}
	return held > 0
}
