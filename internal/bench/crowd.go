package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	crowdPartitions = 1000
	crowdReaders    = 50
	// crowdBacklog is how many records the readers are behind when they begin: 2 GiB.
	crowdBacklog = 2 << 20
	crowdTime    = 20 * time.Second
)

// A crowd is what a producer and many readers got done at once.
type crowd struct {
	written int
	read    atomic.Int64
}

// benchCrowd measures a broker's memory while many partitions are written and many readers catch up.
func benchCrowd(ctx context.Context, r *rig, out *report) error {
	var rssMiB, written, read series
	for run := 1; run <= r.runs; run++ {
		err := r.withFleet(ctx, millrace, 1, func(f *fleet) error {
			return f.withFeed(ctx, crowdPartitions, nil, func(ctx context.Context, topic *feed) error {
				if err := topic.write(ctx, crowdBacklog); err != nil {
					return err
				}
				var c crowd
				spent, err := f.measure(func() error { return c.gather(ctx, topic) })
				mibASecond := func(records int) float64 { return float64(records) * recordBytes / (1 << 20) / spent.wall.Seconds() }
				rssMiB, written, read = append(rssMiB, spent.peakMiB()), append(written, mibASecond(c.written)), append(read, mibASecond(int(c.read.Load())))
				log.Printf("run %d of %d: %.0f MiB", run, r.runs, spent.peakMiB())
				return errors.Join(err, topic.awaitEnds(ctx))
			})
		})
		if err != nil {
			return err
		}
	}
	out.paragraph("## Many partitions and readers")
	out.paragraph("For %s, one acks=all producer writes to %s partitions in turn, while %d consumers each read them all, from %d GiB behind. "+
		"Medians and ranges of %d runs.", crowdTime, grouped(crowdPartitions), crowdReaders, crowdBacklog*recordBytes>>30, r.runs)
	out.table([]string{"peak RSS, MiB", "MiB written a second", "MiB read a second, in all"},
		[]string{rssMiB.spread(grouped), written.spread(grouped), read.spread(grouped)})
	out.targets(below("highest peak RSS, MiB", slices.Max(rssMiB), 400))
	return nil
}

// gather fails unless every reader was served.
func (c *crowd) gather(ctx context.Context, topic *feed) error {
	group, ctx := errgroup.WithContext(ctx)
	timed, cancel := context.WithTimeout(ctx, crowdTime)
	defer cancel()
	for i := range crowdReaders {
		group.Go(func() error {
			read := 0
			err := topic.read(timed, math.MaxInt, func(total int) { read = total })
			if c.read.Add(int64(read)); errors.Is(err, context.DeadlineExceeded) && read > 0 {
				return nil
			}
			return fmt.Errorf("reader %d: %w", i, err)
		})
	}
	group.Go(func() error {
		return topic.produce(ctx, func(_ context.Context, send func(int)) {
			for ; timed.Err() == nil; c.written++ {
				send(c.written % crowdPartitions)
			}
		})
	})
	return group.Wait()
}
