// Bench ships access-log lines to the bundled broker with the agent and with kcat, in turns, and
// prints how they compare. It exits with status 1 if a target is missed or a line goes astray.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/millrace/millrace/internal/testrig"
)

const (
	maxLines = 100_000_000
	maxRuns  = 100
	// largeFactor is how many times larger the input is on which memory must not grow.
	largeFactor = 10
)

type options struct {
	lines, runs int
	agent, dir  string
}

func main() {
	if len(os.Args) > 2 && os.Args[1] == launcherWord {
		exitOn(launch(os.Args[2:]), 1)
		return
	}
	var o options
	flag.IntVar(&o.lines, "lines", 2_000_000, "lines in each run")
	flag.IntVar(&o.runs, "runs", 5, "runs of each shipper")
	flag.StringVar(&o.agent, "agent", "bin/agent", "the agent binary")
	flag.StringVar(&o.dir, "dir", ".cache", "a folder on a real disk, in which to work")
	flag.Parse()
	exitOn(o.check(), 2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx, o)
	stop()
	exitOn(err, 1)
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(status)
	}
}

func (o options) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.lines < 1 || o.lines > maxLines:
		return fmt.Errorf("-lines must be from 1 to %d", maxLines)
	case o.runs < 1 || o.runs > maxRuns:
		return fmt.Errorf("-runs must be from 1 to %d", maxRuns)
	}
	if _, err := os.Stat(o.agent); err != nil {
		return fmt.Errorf("%w; 'make build' builds the agent", err)
	}
	return testrig.Require("kcat", "kcat")
}

func benchmark(ctx context.Context, o options) error {
	b, err := newBench(o)
	if err != nil {
		return err
	}
	defer b.remove()
	machine, err := describeMachine(b.dir)
	if err != nil {
		return err
	}
	r := results{lines: o.lines, runs: o.runs}
	if r.usual, err = b.series(ctx, o.lines, o.runs, kcat, memoryAgent, walAgent); err != nil {
		return err
	}
	if r.large, err = b.series(ctx, largeFactor*o.lines, 1, memoryAgent, walAgent); err != nil {
		return err
	}
	fmt.Printf("%s\n%s\n", r.markdown(), machine)
	if r.missed() {
		return errors.New("a target was missed")
	}
	return nil
}

// bench is a folder to work in, and the agent under test.
type bench struct{ dir, agent string }

func newBench(o options) (b bench, err error) {
	if b.agent, err = filepath.Abs(o.agent); err != nil {
		return b, err
	}
	parent, err := filepath.Abs(o.dir)
	if err != nil {
		return b, err
	}
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return b, err
	}
	if err := checkSpace(parent, largeFactor*o.lines); err != nil {
		return b, err
	}
	b.dir, err = os.MkdirTemp(parent, "bench-")
	return b, err
}

func (b bench) remove() { _ = os.RemoveAll(b.dir) }

// series runs the shippers in turns, so that a drift in the machine's speed reaches all alike.
func (b bench) series(ctx context.Context, lines, runs int, shippers ...shipper) (map[string]samples, error) {
	in, err := generate(ctx, filepath.Join(b.dir, "access.log"), lines)
	if err != nil {
		return nil, fmt.Errorf("generate the input: %w", err)
	}
	all := map[string]samples{}
	for run := 1; run <= runs; run++ {
		for _, s := range shippers {
			measured, err := b.trial(ctx, s, in)
			if err != nil {
				return nil, fmt.Errorf("%s, run %d: %w", s.name, run, err)
			}
			fmt.Fprintf(os.Stderr, "%d lines, run %d of %d, %s: %s\n", lines, run, runs, s.name, measured)
			all[s.name] = append(all[s.name], measured)
		}
	}
	return all, nil
}
