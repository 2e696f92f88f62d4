package exec

import (
	"context"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

func (s *settings) command() *exec.Cmd {
	cmd := exec.Command(s.program(), s.Command[1:]...)
	cmd.Dir = string(s.Dir)
	// The agent's line to systemd is not for its children to speak on.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOTIFY_SOCKET=") })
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
	end, err := startGroup(cmd)
	if err != nil {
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
	end()
	_ = cmd.Process.Kill() // in case it has left its group; it fails once the process is gone
	<-exited
	return err
}
