package powercut

import (
	"fmt"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// launcherName is the argv[0] under which the test binary acts as the launcher.
	launcherName = "powercut-launcher"
	// launcherSocket is the descriptor over which the launcher sends its listener.
	launcherSocket = 3
)

// Command returns a command that runs the program on this disk, in the process that it starts.
func (d *Disk) Command(program string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       append([]string{launcherName, program}, args...),
		ExtraFiles: []*os.File{d.launchers},
	}
}

// A filter and a parent-death signal belong to one thread, which must be the one that calls exec.
// Only during init is a goroutine sure to be on the main thread, which has that signal.
func init() {
	if os.Args[0] == launcherName {
		fmt.Fprintln(os.Stderr, "powercut:", launch(os.Args[1:]))
		os.Exit(1)
	}
}

// launch returns only if it fails.
func launch(words []string) error {
	listener, err := filterFsyncs()
	if err != nil {
		return fmt.Errorf("install a seccomp filter with a listener: %w", err)
	}
	if err := unix.Sendmsg(launcherSocket, []byte{0}, unix.UnixRights(listener), nil, 0); err != nil {
		return fmt.Errorf("send the listener to the test: %w", err)
	}
	unix.CloseOnExec(launcherSocket) // as the listener is already
	return fmt.Errorf("run %s: %w", words[0], unix.Exec(words[0], words, os.Environ()))
}

// filterFsyncs does not check the calling convention, since the filter is no security boundary.
func filterFsyncs() (listener int, err error) {
	const (
		loadNumber  = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		skipIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		verdict     = unix.BPF_RET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: loadNumber},
		{Code: skipIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: skipIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
		{Code: verdict, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
