// Package testrig holds what tests and benchmarks need to run real servers: child processes that
// die with their parent, loopback ports, and a cache folder.
package testrig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// maxLogBytes is how much of the end of a process's stderr is always kept.
const maxLogBytes = 1 << 20

// Process is a child process, in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	stderr logTail
	done   chan struct{}
}

// Start runs cmd and captures its stderr. On Linux the child dies when this process does.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stderr = &p.stderr
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = time.Second // a grandchild may keep the pipes open
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stderr returns the end of what the process has written to stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Done is closed once the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has exited.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal signals the process's group, so that it reaches a program behind a wrapper too. It does
// nothing once the process has exited.
func (p *Process) Signal(signal syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(-p.PID(), signal) // fails only if the group has just gone
	}
}

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Wait waits for the exit. A process that outlasts the timeout is killed, which is an error.
func (p *Process) Wait(timeout time.Duration) (*os.ProcessState, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState, nil
	case <-time.After(timeout):
		p.Kill()
		return nil, fmt.Errorf("%s was still running after %s", p.cmd.Path, timeout)
	}
}

// Succeed is Wait, with any status but 0 an error. The error carries the process's stderr.
func (p *Process) Succeed(timeout time.Duration) error {
	state, err := p.Wait(timeout)
	if err == nil && !state.Success() {
		err = errors.New(p.cmd.Path + ": " + state.String())
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Stderr())
	}
	return nil
}

type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, data...)
	if len(l.text) > 2*maxLogBytes {
		l.text = append(l.text[:0], l.text[len(l.text)-maxLogBytes:]...)
	}
	return len(data), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

// Output runs cmd until it succeeds, fails or times out, and returns what it printed.
func Output(cmd *exec.Cmd, timeout time.Duration) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	process, err := Start(cmd)
	if err != nil {
		return "", err
	}
	err = process.Succeed(timeout)
	return stdout.String(), err
}
