package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"
)

// These bound the disk: 18 replicas of at most 320 MiB are 5.6 GiB, and between two runs of
// retention come 1.5 GiB more for each 100 MiB/s. Its default of 5 minutes would make that 88 GiB.
const (
	steadyRetentionBytes = 256 << 20
	steadySegmentBytes   = 64 << 20
	steadyRetentionGap   = 5 * time.Second
)

// A soak is one stretch of saturating load, and what it did to the cluster.
type soak struct {
	flood
	churn   *churn
	brokers [clusterSize]sample
	wall    time.Duration // until the last write was answered
}

// benchSteady counts the elections in a cluster that is as busy as clients can make it.
func benchSteady(ctx context.Context, r *rig, out *report) error {
	ctx, cancel := context.WithTimeout(ctx, r.steadyTime+patience)
	defer cancel()
	config := clusterConfig{
		broker: map[string]string{"log.retention.check.interval.ms": fmt.Sprint(steadyRetentionGap.Milliseconds())},
		topic:  map[string]string{"retention.bytes": fmt.Sprint(steadyRetentionBytes), "segment.bytes": fmt.Sprint(steadySegmentBytes)},
	}
	return r.withCluster(ctx, config, func(c *cluster) error {
		var s soak
		if err := s.run(ctx, c, r.steadyTime); err != nil {
			return err
		}
		s.report(out, r.steadyTime)
		return nil
	})
}

func (s *soak) run(ctx context.Context, c *cluster, length time.Duration) (err error) {
	if s.churn, err = c.watchChurn(ctx); err != nil {
		return err
	}
	log.Printf("loading the cluster for %s", length)
	if err := s.load(ctx, c, length); err != nil {
		return err
	}
	if err := s.verify(ctx, c); err != nil {
		return err
	}
	last, err := c.members[0].view(ctx)
	if err != nil {
		return err
	}
	s.churn.observe(last)
	logs, err := c.newLogs()
	s.churn.observeLogs(logs)
	if s.churn.elections()+s.churn.isrChanges > 0 {
		log.Printf("the cluster did not stay as it was; the brokers logged:\n%s", logs)
	}
	return err
}

func (s *soak) load(ctx context.Context, c *cluster, length time.Duration) error {
	start := time.Now()
	end := start.Add(length)
	group, ctx := errgroup.WithContext(ctx)
	for range floodProducers {
		group.Go(func() error { return s.produce(ctx, c, end) })
	}
	for range floodConsumers {
		group.Go(func() error { return s.consume(ctx, c, end) })
	}
	for i, m := range c.members {
		group.Go(func() (err error) {
			s.brokers[i], err = m.measure(func() error { return sleep(ctx, length) })
			return err
		})
	}
	group.Go(func() error { return s.churn.follow(ctx, c.members[0], end) })
	err := group.Wait()
	s.wall = time.Since(start)
	return err
}

func (s *soak) report(out *report, length time.Duration) {
	var cores, rssMiB series
	for _, spent := range s.brokers {
		cores, rssMiB = append(cores, spent.cpu.Seconds()/spent.wall.Seconds()), append(rssMiB, spent.peakMiB())
	}
	mibASecond := func(records int64) string {
		return tenths(float64(records) * recordBytes / (1 << 20) / s.wall.Seconds())
	}
	out.paragraph("## Steady load")
	out.paragraph("For %s, %d idempotent acks=all producers write records of %s bytes as fast as they can to %d partitions of %d copies, "+
		"and %d consumers each read them all. To bound the disk, the topic has `retention.bytes` %d MiB and `segment.bytes` %d MiB, "+
		"and retention runs every %s; all else is default. For the brokers: the median and the range.",
		length, floodProducers, grouped(recordBytes), clusterPartitions, clusterSize,
		floodConsumers, steadyRetentionBytes>>20, steadySegmentBytes>>20, steadyRetentionGap)
	out.table([]string{"what", "measured"},
		[]string{"leader epochs begun", fmt.Sprint(s.churn.leaderEpochs)},
		[]string{"controllers elected", fmt.Sprint(s.churn.controllers)},
		[]string{"changes of an ISR", fmt.Sprint(s.churn.isrChanges)},
		[]string{"records acknowledged a second", grouped(float64(s.acknowledged.Load()) / s.wall.Seconds())},
		[]string{"MiB acknowledged a second", mibASecond(s.acknowledged.Load())},
		[]string{"MiB read a second, by each consumer", mibASecond(s.read.Load() / floodConsumers)},
		[]string{"a broker's CPU, cores", cores.spread(hundredths)},
		[]string{"a broker's peak RSS, MiB", rssMiB.spread(tenths)})
	out.targets(atMost("elections", float64(s.churn.elections()), 0))
}
