package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	quietFiles = 1000
	// idleWarmUp lets the agent finish with the files' first lines, and save its cursors.
	idleWarmUp = 5 * time.Second
)

// benchIdle measures what tail spends on files that nobody writes to.
func benchIdle(ctx context.Context, r *rig, out *report) error {
	var spent sample
	err := r.withTrial(ctx, func(ctx context.Context, t trial) error {
		if err := os.Mkdir(filepath.Join(t.dir, "inbox"), 0o755); err != nil {
			return err
		}
		return t.withAgent(ctx, tailSource, "wal", func(ctx context.Context, agent daemon) (err error) {
			spent, err = measureQuiet(ctx, t, agent)
			return err
		})
	})
	if err != nil {
		return err
	}
	out.paragraph("## Idle")
	out.paragraph("Tail on %s quiet files, with the WAL channel: %d ms of CPU in %s, after %s of warm-up. Peak RSS: %s MiB.",
		grouped(quietFiles), spent.cpu.Milliseconds(), r.idleTime, idleWarmUp, tenths(spent.peakMiB()))
	out.targets(below("CPU, % of a core", 100*spent.cpu.Seconds()/spent.wall.Seconds(), 1))
	return benchIdleMemory(ctx, r, out)
}

// benchIdleMemory measures a shipper that has sent one line, and waits for the next.
func benchIdleMemory(ctx context.Context, r *rig, out *report) error {
	var rssMiB, ownMiB series
	for range r.runs {
		err := r.withTrial(ctx, func(ctx context.Context, t trial) error {
			inbox := filepath.Join(t.dir, "inbox")
			if err := errors.Join(os.Mkdir(inbox, 0o755), appendLine(filepath.Join(inbox, "app.log"), "one")); err != nil {
				return err
			}
			return t.withAgent(ctx, tailSource, "wal", func(ctx context.Context, agent daemon) error {
				if err := errors.Join(t.broker.awaitCount(ctx, t.topic, 1), sleep(ctx, idleWarmUp)); err != nil {
					return err
				}
				all, err := processes{agent.PID()}.statusKiB("VmRSS")
				own, ownErr := processes{agent.PID()}.statusKiB("RssAnon")
				rssMiB, ownMiB = append(rssMiB, float64(all)/1024), append(ownMiB, float64(own)/1024)
				return errors.Join(err, ownErr)
			})
		})
		if err != nil {
			return err
		}
	}
	out.paragraph("Tail on one file, %s after its last line: RSS %s MiB, of which %s are not pages of the binary. Medians and ranges of %d runs.",
		idleWarmUp, rssMiB.spread(tenths), ownMiB.spread(tenths), r.runs)
	out.targets(atMost("highest idle RSS, MiB", slices.Max(rssMiB), 25))
	return nil
}

// measureQuiet ships a line from every file before and after, to show that all were followed meanwhile.
func measureQuiet(ctx context.Context, t trial, agent daemon) (sample, error) {
	sent := map[string]bool{}
	if err := shipLineFromEachFile(ctx, t, sent); err != nil {
		return sample{}, err
	}
	if err := sleep(ctx, idleWarmUp); err != nil {
		return sample{}, err
	}
	spent, err := agent.measure(func() error { return sleep(ctx, t.idleTime) })
	if err != nil {
		return sample{}, err
	}
	if err := shipLineFromEachFile(ctx, t, sent); err != nil {
		return sample{}, err
	}
	if err := t.broker.consume(ctx, t.topic, len(sent), func(value []byte) { delete(sent, string(value)) }); err != nil {
		return sample{}, err
	}
	if len(sent) > 0 {
		return sample{}, fmt.Errorf("%d lines did not arrive, and others came in their place", len(sent))
	}
	return spent, nil
}

func shipLineFromEachFile(ctx context.Context, t trial, sent map[string]bool) error {
	for i := range quietFiles {
		name := fmt.Sprintf("service-%d.log", i)
		line := fmt.Sprintf("line %d, in %s", len(sent), name)
		sent[line] = true
		if err := appendLine(filepath.Join(t.dir, "inbox", name), line); err != nil {
			return err
		}
	}
	return t.broker.awaitCount(ctx, t.topic, len(sent))
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
