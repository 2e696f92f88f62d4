//go:build unix

package exec

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// termTime is how long a process group has between SIGTERM and SIGKILL. It leaves half of the
	// outlet's grace for the last output.
	termTime  = 2 * time.Second
	groupPoll = 10 * time.Millisecond
)

// startGroup starts cmd as the leader of a process group.
func startGroup(cmd *exec.Cmd) (end func(), err error) {
	cmd.SysProcAttr = ownGroup()
	return func() { endGroup(cmd.Process.Pid) }, cmd.Start()
}

// endGroup sends SIGKILL only to a group that it has just seen, whose id can't have been reused.
func endGroup(id int) {
	deadline := time.Now().Add(termTime)
	for err := syscall.Kill(-id, syscall.SIGTERM); err == nil; err = syscall.Kill(-id, 0) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(-id, syscall.SIGKILL) // fails only if the group has gone
			return
		}
		time.Sleep(groupPoll)
	}
}

func pipeEnds() (readEnd, writeEnd *os.File, err error) { return os.Pipe() }

// readNow does not wait, and gives nothing for any error.
func (p *pipe) readNow(buffer []byte) (n int) {
	if raw, err := p.readEnd.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return max(n, 0)
}
