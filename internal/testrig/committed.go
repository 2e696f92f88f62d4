package testrig

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// ReadCommitted visits what a read_committed consumer gets of all that a topic holds now, in order within each
// partition. It waits for the transactions that are open to end, and fails if the topic is missing.
func ReadCommitted(ctx context.Context, addr, topic string, visit func(*kgo.Record)) error {
	cluster := kafkaclient.Access{}.Cluster([]string{addr}, nil)
	defer cluster.Close()
	layout, err := cluster.Layout(ctx, topic)
	if err == nil {
		err = layout.Refused[topic]
	}
	if err != nil {
		return err
	}
	ends, err := cluster.Offsets(ctx, layout, layout.PartitionsOf(topic), sarama.OffsetNewest, sarama.ReadUncommitted)
	if err != nil {
		return err
	}
	maps.DeleteFunc(ends, func(_ kafkaclient.Partition, end int64) bool { return end == 0 })
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(8<<20), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			partition := kafkaclient.Partition{Topic: topic, Number: record.Partition}
			if !record.Attrs.IsControl() {
				visit(record)
			}
			if record.Offset+1 >= ends[partition] {
				delete(ends, partition)
			}
		}
	}
	return nil
}
