package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

// patience bounds one run. Only a hang reaches it.
const patience = 10 * time.Minute

// A rig is what the suites share: the options, a scratch folder and one broker.
type rig struct {
	options
	broker *broker
	trials int
}

// A trial is one run's own empty folder and empty topic.
type trial struct {
	*rig
	dir, topic string
}

func newRig(opts options) (r *rig, err error) {
	r = &rig{options: opts}
	if r.agent, err = findAgent(opts.agent); err != nil {
		return nil, err
	}
	if r.dir, err = makeScratch(opts.dir); err != nil {
		return nil, err
	}
	if r.broker, err = startBroker(r.agent, filepath.Join(r.dir, "broker")); err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	return r, nil
}

func findAgent(path string) (string, error) {
	if path == "" {
		root, err := testrig.Root()
		if err != nil {
			return "", err
		}
		path = filepath.Join(root, "bin", "agent")
	}
	path, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("run 'make build' first: %w", err)
	}
	return filepath.Abs(path)
}

// makeScratch prefers the checkout to the temporary folder, which is often in memory, where an
// fsync costs nothing.
func makeScratch(parent string) (dir string, err error) {
	if parent == "" {
		if parent, err = testrig.CacheDir("bench"); err != nil {
			return "", err
		}
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "bench-")
}

func (r *rig) close() {
	r.broker.close()
	if err := os.RemoveAll(r.dir); err != nil {
		log.Print(err)
	}
}

// withTrial runs the job in a new trial, and leaves the disk as it found it.
func (r *rig) withTrial(ctx context.Context, job func(context.Context, trial) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.trials++
	name := fmt.Sprintf("trial-%d", r.trials)
	t := trial{rig: r, dir: filepath.Join(r.dir, name), topic: name}
	if err := os.Mkdir(t.dir, 0o755); err != nil {
		return err
	}
	if err := r.broker.createTopic(ctx, t.topic); err != nil {
		return err
	}
	syscall.Sync() // or this run would pay for what the last one wrote and deleted
	if err := job(ctx, t); err != nil {
		return err
	}
	return errors.Join(r.broker.deleteTopic(ctx, t.topic), os.RemoveAll(t.dir))
}

// await polls until the condition holds or fails.
func await(ctx context.Context, what string, condition func() (bool, error)) error {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for {
		done, err := condition()
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if done {
			return nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// sleep lets time pass where that is part of the load or of the measurement.
func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
