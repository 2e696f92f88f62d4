package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

// A daemon is a shipper that is measured while it runs, which leaves out its start and its stop.
type daemon struct{ *testrig.Process }

// withDaemon runs the command for the length of the job, and then stops it in good order, so that
// whatever else it would send is in the topic. The job's context ends if the command does.
func withDaemon(ctx context.Context, cmd *exec.Cmd, job func(context.Context, daemon) error) error {
	process, err := testrig.Start(cmd)
	if err != nil {
		return err
	}
	defer process.Kill()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		<-process.Done()
		cancel(errors.New(cmd.Path + " exited"))
	}()
	if err := job(ctx, daemon{process}); err != nil {
		return fmt.Errorf("%w\n%s", err, process.Stderr())
	}
	process.Signal(syscall.SIGTERM)
	state, err := process.Wait(time.Minute)
	const javaTerminated = 128 + int(syscall.SIGTERM)
	if err != nil || state.ExitCode() == javaTerminated {
		return err
	}
	return process.Succeed(time.Minute)
}

// withAgent is withDaemon for an agent that runs the trial's pipeline.
func (t trial) withAgent(ctx context.Context, source, channel string, job func(context.Context, daemon) error) error {
	pipeline, err := t.pipeline(source, channel)
	if err != nil {
		return err
	}
	return withDaemon(ctx, exec.Command(t.agent, "run", "-f", pipeline), job)
}

func (d daemon) measure(job func() error) (sample, error) { return processes{d.PID()}.measure(job) }
