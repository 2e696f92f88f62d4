package main

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// processes are running ones, by id. Their figures are sums.
type processes []int

// measure returns what the processes spend while the job runs. The peak RSS is that of their whole lives.
func (p processes) measure(job func() error) (sample, error) {
	before, err := p.cpuTime()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	if err := job(); err != nil {
		return sample{}, err
	}
	wall := time.Since(start)
	after, err := p.cpuTime()
	if err != nil {
		return sample{}, err
	}
	peak, err := p.statusKiB("VmHWM")
	return sample{wall: wall, cpu: after - before, peakRSSKiB: peak}, err
}

// statusKiB reads a field of /proc/PID/status.
func (p processes) statusKiB(field string) (total int, err error) {
	for _, pid := range p {
		size, err := strconv.Atoi(findInFile(fmt.Sprintf("/proc/%d/status", pid), field+`:\s*(\d+)`))
		if err != nil {
			return 0, fmt.Errorf("read %s of process %d: %w", field, pid, err)
		}
		total += size
	}
	return total, nil
}

// cpuTime reads the CPU clocks, user and system time together. The ticks in /proc are too coarse for an idle process.
func (p processes) cpuTime() (total time.Duration, err error) {
	for _, pid := range p {
		clock := int32(^pid<<3 | 2) // what clock_getcpuclockid(3) returns on Linux
		var now unix.Timespec
		if err := unix.ClockGettime(clock, &now); err != nil {
			return 0, fmt.Errorf("read the CPU clock of process %d: %w", pid, err)
		}
		total += time.Duration(now.Nano())
	}
	return total, nil
}
