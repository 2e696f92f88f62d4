package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	floodProducers = 2
	floodConsumers = 2
)

// A flood counts the records of producers that write as fast as they are answered, and of
// consumers that each read the whole topic.
type flood struct {
	acknowledged, read atomic.Int64
}

// produce writes until the end, and then waits for the answers. No write may fail.
func (f *flood) produce(ctx context.Context, c *cluster, end time.Time) error {
	client, err := c.producer()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	answered := func(record *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce to partition %d: %w", record.Partition, err))
			return
		}
		f.acknowledged.Add(1)
	}
	value := valueAt(0, 0)
	for ctx.Err() == nil && time.Now().Before(end) {
		for partition := range int32(clusterPartitions) {
			client.Produce(ctx, &kgo.Record{Partition: partition, Value: value}, answered) // waits for room
		}
	}
	_ = client.Flush(ctx) // fails only if the context has ended
	return context.Cause(ctx)
}

// consume reads until the end. A consumer that retention overtakes goes on from the oldest record.
func (f *flood) consume(ctx context.Context, c *cluster, end time.Time) error {
	client, err := c.client(kgo.ConsumeTopics(clusterTopic), kgo.FetchMaxPartitionBytes(8<<20),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	for {
		fetches := client.PollFetches(ctx)
		if !time.Now().Before(end) {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("consume: %w", err)
		}
		f.read.Add(int64(fetches.NumRecords()))
	}
}

// verify fails unless the topic took as many records as were acknowledged, and the load was real.
func (f *flood) verify(ctx context.Context, c *cluster) error {
	ends, err := endOffsets(ctx, c.members[0].admin, clusterTopic, clusterPartitions)
	if err != nil {
		return err
	}
	var stored int64
	for _, end := range ends {
		stored += end
	}
	acknowledged, read := f.acknowledged.Load(), f.read.Load()
	if stored != acknowledged || read == 0 {
		return fmt.Errorf("%d records were acknowledged, %d stored and %d read", acknowledged, stored, read)
	}
	return nil
}
