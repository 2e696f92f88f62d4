package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

// launcherWord, as the first argument, makes this program the launcher of the command that follows.
const launcherWord = "launch"

// sample is what one process cost, from its start to its exit.
type sample struct {
	WallSeconds float64
	CPUSeconds  float64 // user and system
	PeakMiB     float64 // resident
}

func (s sample) String() string {
	return fmt.Sprintf("%.2f s, %.2f CPU s, %.1f MiB", s.WallSeconds, s.CPUSeconds, s.PeakMiB)
}

// measure runs a command through a fresh copy of this program. The kernel starts a child's peak RSS
// at its parent's, and this process grows as it reads topics back, while the launcher stays small.
func measure(ctx context.Context, command []string) (measured sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return measured, err
	}
	var report bytes.Buffer
	cmd := exec.CommandContext(ctx, self, append([]string{launcherWord}, command...)...)
	cmd.Stdout = &report
	launcher, err := testrig.Start(cmd)
	if err != nil {
		return measured, err
	}
	if err := launcher.Succeed(trialTimeout); err != nil {
		return measured, cmp.Or(ctx.Err(), err)
	}
	err = json.Unmarshal(report.Bytes(), &measured)
	return measured, err
}

// launch runs a command, and prints its sample as JSON.
func launch(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	started := time.Now()
	process, err := testrig.Start(cmd)
	if err != nil {
		return err
	}
	if err := process.Succeed(trialTimeout); err != nil {
		return err
	}
	state := cmd.ProcessState
	return json.NewEncoder(os.Stdout).Encode(sample{
		WallSeconds: time.Since(started).Seconds(),
		CPUSeconds:  (state.UserTime() + state.SystemTime()).Seconds(),
		PeakMiB:     peakMiB(state),
	})
}

func peakMiB(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak / (1 << 20) // counted in bytes there, and in KiB elsewhere
	}
	return peak / (1 << 10)
}
