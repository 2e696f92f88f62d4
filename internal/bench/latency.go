package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const latencyLineGap = time.Millisecond

// A stopwatch holds the moments just before each line's write and just after its read. Line 0 only
// shows that the agent and the consumer are ready, and is not counted.
type stopwatch struct {
	lines         int
	written, read []time.Time
	want          digest
}

// benchLatency times each line from its write to a consumer's read, through tail, the WAL channel
// and the broker.
func benchLatency(ctx context.Context, r *rig, out *report) error {
	var rate, p50, p99, longest series
	for range r.runs {
		watch := &stopwatch{lines: int(r.latencyTime/latencyLineGap) + 1}
		if err := r.withTrial(ctx, watch.run); err != nil {
			return err
		}
		millis := watch.milliseconds()
		rate = append(rate, float64(len(millis))/watch.writingTime().Seconds())
		p50, p99, longest = append(p50, millis.percentile(50)), append(p99, millis.percentile(99)), append(longest, millis.percentile(100))
	}
	out.paragraph("## Latency")
	out.paragraph("From a line's write to a consumer's read, through tail, the WAL channel and the broker, acks=all. "+
		"Medians and ranges of %d runs of %s.", r.runs, r.latencyTime)
	out.table([]string{"lines a second", "p50, ms", "p99, ms", "longest, ms"},
		[]string{grouped(rate.median()), p50.spread(tenths), p99.spread(tenths), longest.spread(tenths)})
	out.targets(below("p99, ms", p99.median(), 25))
	return nil
}

func (w *stopwatch) run(ctx context.Context, t trial) error {
	inbox := filepath.Join(t.dir, "inbox")
	if err := os.Mkdir(inbox, 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(inbox, "access.log"))
	if err != nil {
		return err
	}
	defer file.Close()
	err = t.withAgent(ctx, tailSource, "wal", func(ctx context.Context, _ daemon) error {
		group, ctx := errgroup.WithContext(ctx)
		ready := make(chan struct{})
		group.Go(func() error { return w.readLines(ctx, t, ready) })
		group.Go(func() error { return w.writeLines(ctx, file, ready) })
		return group.Wait()
	})
	if err != nil {
		return err
	}
	return t.broker.verify(ctx, t.topic, &w.want) // which shows that the n-th read was the n-th write
}

func (w *stopwatch) readLines(ctx context.Context, t trial, ready chan<- struct{}) error {
	return t.broker.consume(ctx, t.topic, w.lines, func([]byte) {
		if w.read = append(w.read, time.Now()); len(w.read) == 1 {
			close(ready)
		}
	})
}

// writeLines keeps to a schedule: a late line does not put off those after it.
func (w *stopwatch) writeLines(ctx context.Context, file *os.File, ready <-chan struct{}) error {
	var due time.Time
	for line := range accessLog(w.lines) {
		if err := sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		w.want.add(line)
		w.written = append(w.written, time.Now())
		if _, err := file.Write(append(line, '\n')); err != nil {
			return err
		}
		if due.IsZero() {
			select {
			case <-ready:
			case <-ctx.Done():
			}
			due = time.Now()
		}
		due = due.Add(latencyLineGap)
	}
	return nil
}

func (w *stopwatch) milliseconds() (millis series) {
	for i := 1; i < w.lines; i++ {
		millis = append(millis, w.read[i].Sub(w.written[i]).Seconds()*1000)
	}
	return millis
}

func (w *stopwatch) writingTime() time.Duration {
	return w.written[w.lines-1].Sub(w.written[1]) + latencyLineGap
}
