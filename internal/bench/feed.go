package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// recordBytes is large enough that the brokers get more of the machine than the clients.
	recordBytes = 1024
	// distinctRecords is a prime, so that no power of two records can go missing unseen.
	distinctRecords = 524_287
)

var noise = func() []byte {
	noise := make([]byte, distinctRecords+recordBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return noise
}()

// valueAt returns what belongs at a place in a feed. Making and checking it costs the client next to nothing.
func valueAt(partition int32, offset int64) []byte {
	return noise[(int64(partition)*509+offset)%distinctRecords:][:recordBytes]
}

// A feed is a topic in which each record follows from its place, so that any read can be checked.
type feed struct {
	*fleet
	topic string
	ends  []int64 // by partition
}

// records counts what has been written.
func (f *feed) records() (count int) {
	for _, end := range f.ends {
		count += int(end)
	}
	return count
}

// next returns the record that follows in a partition.
func (f *feed) next(partition int) *kgo.Record {
	f.ends[partition]++
	return &kgo.Record{Topic: f.topic, Partition: int32(partition), Value: valueAt(int32(partition), f.ends[partition]-1)}
}

// asPlaced makes a producer send records as next makes them.
var asPlaced = []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression())}

// produce lends the job a function that sends a partition's next record, and then waits for all answers. The producer
// is idempotent and has acks=all, unless the options say otherwise. No write may fail.
func (f *feed) produce(ctx context.Context, job func(ctx context.Context, send func(partition int)), options ...kgo.Opt) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	answered := func(record *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce to partition %d: %w", record.Partition, err))
		}
	}
	return f.withClient(func(client *kgo.Client) error {
		job(ctx, func(partition int) { client.Produce(ctx, f.next(partition), answered) }) // waits for room
		_ = client.Flush(ctx)                                                              // fails only if the context has ended
		return context.Cause(ctx)
	}, slices.Concat(asPlaced, options)...)
}

// write adds so many records as fast as it can, to each partition in turn.
func (f *feed) write(ctx context.Context, count int, options ...kgo.Opt) error {
	return f.produce(ctx, func(ctx context.Context, send func(int)) {
		for i := 0; i < count && ctx.Err() == nil; i++ {
			send(i % len(f.ends))
		}
	}, options...)
}

// read checks the first count records to arrive, from the start of every partition. It calls arrived after each poll.
func (f *feed) read(ctx context.Context, count int, arrived func(total int), options ...kgo.Opt) error {
	expected := make([]int64, len(f.ends))
	return f.withClient(func(client *kgo.Client) error {
		for total := 0; total < count; {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return fmt.Errorf("read %s after %d of %d records: %w", f.topic, total, count, err)
			}
			for record := range fetches.RecordsAll() {
				if err := mustBeAt(expected[record.Partition], record); err != nil {
					return err
				}
				expected[record.Partition]++
				total++
			}
			arrived(total)
		}
		return nil
	}, append(options, kgo.ConsumeTopics(f.topic), kgo.FetchMaxWait(500*time.Millisecond))...)
}

// readAll checks all that has been written.
func (f *feed) readAll(ctx context.Context) error { return f.read(ctx, f.records(), func(int) {}) }

// awaitEnds waits until consumers can read just as many records in each partition as were sent to it.
func (f *feed) awaitEnds(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	return f.withClient(func(admin *kgo.Client) error {
		return await(ctx, fmt.Sprint("exactly ", f.records(), " records"), func() (bool, error) {
			stored, err := endOffsets(ctx, admin, f.topic, len(f.ends))
			return slices.Equal(stored, f.ends), err
		})
	})
}

func mustBeAt(offset int64, record *kgo.Record) error {
	if record.Offset != offset || !bytes.Equal(record.Value, valueAt(record.Partition, offset)) {
		return fmt.Errorf("partition %d has another record at offset %d than belongs at %d", record.Partition, record.Offset, offset)
	}
	return nil
}
