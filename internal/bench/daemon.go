package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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

// measure returns what the daemon spends while the job runs. The peak RSS is that of its whole life.
func (d daemon) measure(job func() error) (sample, error) {
	before, err := d.cpuTime()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	if err := job(); err != nil {
		return sample{}, err
	}
	wall := time.Since(start)
	after, err := d.cpuTime()
	if err != nil {
		return sample{}, err
	}
	peak, err := strconv.Atoi(findInFile(fmt.Sprintf("/proc/%d/status", d.PID()), `VmHWM:\s*(\d+)`))
	return sample{wall: wall, cpu: after - before, peakRSSKiB: peak}, err
}

// cpuTime reads the process's CPU clock, user and system time together. The ticks in /proc are too
// coarse for an idle process.
func (d daemon) cpuTime() (time.Duration, error) {
	clock := int32(^d.PID()<<3 | 2) // what clock_getcpuclockid(3) returns on Linux
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		return 0, fmt.Errorf("read the CPU clock of process %d: %w", d.PID(), err)
	}
	return time.Duration(now.Nano()), nil
}
