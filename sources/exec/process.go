package exec

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	// termTime is how long a process group has between SIGTERM and SIGKILL. It leaves half of the
	// outlet's grace for the last output.
	termTime  = 2 * time.Second
	groupPoll = 10 * time.Millisecond
)

func (s *settings) command() *exec.Cmd {
	cmd := exec.Command(s.program(), s.Command[1:]...)
	cmd.Dir, cmd.SysProcAttr = string(s.Dir), ownGroup()
	cmd.Env = cmd.Environ()
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// runGroup runs cmd until it exits or ctx ends, then ends its process group, and gives the takers
// all that the group wrote.
func runGroup(ctx context.Context, cmd *exec.Cmd, stdout, stderr taker) error {
	// The signal for the parent's death comes when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	out, err := openPipe(stdout)
	if err != nil {
		return err
	}
	defer out.finish()
	errs, err := openPipe(stderr)
	if err != nil {
		return err
	}
	defer errs.finish()
	cmd.Stdout, cmd.Stderr = out.writeEnd, errs.writeEnd
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(exited)
	}()
	select {
	case <-exited:
	case <-ctx.Done():
	}
	endGroup(cmd.Process.Pid)
	_ = cmd.Process.Kill() // in case it has left its group; it fails once the process is gone
	<-exited
	return err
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
