package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

// A sample is what a shipper or a broker spent on one run.
type sample struct {
	wall, cpu  time.Duration
	peakRSSKiB int
}

func (s sample) peakMiB() float64 { return float64(s.peakRSSKiB) / 1024 }

// measureCommand runs a command to its end, under GNU time. A child of this process would start
// with this process's peak RSS as its own; a child of time inherits only about a megabyte.
func (t trial) measureCommand(ctx context.Context, command ...string) (sample, error) {
	if err := testrig.Require("time", "time"); err != nil {
		return sample{}, err
	}
	rssFile := filepath.Join(t.dir, "peak-rss")
	cmd := exec.Command("time", append([]string{"-f", "%M", "-o", rssFile}, command...)...)
	start := time.Now()
	process, err := testrig.Start(cmd)
	if err != nil {
		return sample{}, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	if err := process.Succeed(patience); err != nil {
		return sample{}, fmt.Errorf("%s: %w", command[0], err)
	}
	// The usage includes time's own millisecond, but is finer than the hundredths that it prints.
	s := sample{wall: time.Since(start), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	text, err := os.ReadFile(rssFile)
	if err != nil {
		return sample{}, err
	}
	s.peakRSSKiB, err = strconv.Atoi(strings.TrimSpace(string(text)))
	return s, err
}
