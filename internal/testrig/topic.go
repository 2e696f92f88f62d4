package testrig

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Topic reads, with Sarama, the records that a topic held when it was opened. It suits topics in
// which every offset is a record: those without transactions or compaction.
type Topic struct {
	client sarama.Client
	name   string
	spans  []span // by partition
}

type span struct{ first, end int64 }

// OpenTopic fails, without retrying, if the topic is missing or a partition has no leader.
func OpenTopic(ctx context.Context, addr, name string) (*Topic, error) {
	config := kafkaclient.Access{}.Config(ctx)
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Retry.Max = 0
	config.Consumer.Return.Errors = true
	config.Consumer.MaxWaitTime = 100 * time.Millisecond // closing waits for the last fetch
	client, err := sarama.NewClient([]string{addr}, config)
	if err != nil {
		return nil, err
	}
	topic := &Topic{client: client, name: name}
	if err := topic.findSpans(); err != nil {
		topic.Close()
		return nil, err
	}
	return topic, nil
}

func (t *Topic) findSpans() error {
	partitions, err := t.client.Partitions(t.name)
	if err != nil {
		return err
	}
	t.spans = make([]span, len(partitions))
	for _, partition := range partitions {
		span := &t.spans[partition]
		if span.first, err = t.client.GetOffset(t.name, partition, sarama.OffsetOldest); err != nil {
			return err
		}
		if span.end, err = t.client.GetOffset(t.name, partition, sarama.OffsetNewest); err != nil {
			return err
		}
	}
	return nil
}

// Partitions returns the number of partitions.
func (t *Topic) Partitions() int { return len(t.spans) }

// Count returns the number of records.
func (t *Topic) Count() int {
	count := 0
	for _, span := range t.spans {
		count += int(span.end - span.first)
	}
	return count
}

// Read visits every record, one partition after another.
func (t *Topic) Read(ctx context.Context, visit func(*sarama.ConsumerMessage)) error {
	consumer, err := sarama.NewConsumerFromClient(t.client)
	if err != nil {
		return err
	}
	defer func() { _ = consumer.Close() }()
	for partition, span := range t.spans {
		if span.first == span.end {
			continue
		}
		records, err := consumer.ConsumePartition(t.name, int32(partition), span.first)
		if err == nil {
			err = readUntil(ctx, records, span.end, visit)
		}
		if err != nil {
			return fmt.Errorf("read partition %d of %s: %w", partition, t.name, err)
		}
	}
	return nil
}

func readUntil(ctx context.Context, records sarama.PartitionConsumer, end int64, visit func(*sarama.ConsumerMessage)) error {
	defer func() { _ = records.Close() }()
	for {
		select {
		case record, open := <-records.Messages():
			if !open {
				return sarama.ErrOffsetOutOfRange // the one reason for which Sarama gives up
			}
			visit(record)
			if record.Offset+1 >= end {
				return nil
			}
		case err := <-records.Errors():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close closes the connections.
func (t *Topic) Close() { _ = t.client.Close() }
