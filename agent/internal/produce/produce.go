// Package produce does the work of `agent produce`.
package produce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

// Job is one run of the command.
type Job struct {
	Topic    string
	Format   Format
	Delivery Delivery
}

// Run sends every line of the stream. It stops at the first failure, and then says how many lines,
// counted from the first, were delivered. A read that blocks may outlive the call.
func (j Job) Run(ctx context.Context, target kafkacli.Target, stream io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := target.Connect(ctx, func(config *sarama.Config) { j.Delivery.configure(ctx, config) })
	if err != nil {
		return err
	}
	defer client.Close()
	producer, err := sarama.NewSyncProducerFromClient(client)
	if errors.Is(err, sarama.ErrClusterAuthorizationFailed) {
		return fmt.Errorf("no ACL allows Write on topic %q; before Kafka 2.8, it also takes IdempotentWrite on the cluster", j.Topic)
	} else if err != nil {
		return fmt.Errorf("start the producer: %w", err)
	}
	defer producer.Close()

	s := sender{client: client, producer: producer, topic: j.Topic, turn: rand.Uint()}
	if err := s.sendAll(ctx, readAhead(ctx, newInput(stream, j.Format, j.Delivery))); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		return fmt.Errorf("%w (lines delivered before that: %d)", err, s.delivered)
	}
	return nil
}

// readAhead reads one batch while the one before it is sent.
func readAhead(ctx context.Context, in *input) <-chan batch {
	batches := make(chan batch)
	go func() {
		for b := (batch{}); b.err == nil; {
			b = in.next()
			select {
			case batches <- b:
			case <-ctx.Done():
				return
			}
		}
	}()
	return batches
}

type sender struct {
	client    sarama.Client
	producer  sarama.SyncProducer
	topic     string
	turn      uint // picks the partition for a batch's records that have no key
	delivered int
}

// sendAll finishes each batch before the next, which keeps the order and bounds the memory.
func (s *sender) sendAll(ctx context.Context, batches <-chan batch) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b := <-batches:
			if err := s.send(b.records); err != nil {
				return fmt.Errorf("send to topic %q: %w", s.topic, err)
			}
			if errors.Is(b.err, io.EOF) {
				return nil
			}
			if b.err != nil {
				return b.err
			}
		}
	}
}

func (s *sender) send(records []*sarama.ProducerMessage) error {
	if len(records) == 0 {
		return nil
	}
	if err := s.address(records); err != nil {
		return err
	}
	err := s.producer.SendMessages(records)
	if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		first := failures[0] // they are in the records' order
		s.delivered += slices.Index(records, first.Msg)
		return explain(first.Err)
	}
	if err == nil {
		s.delivered += len(records)
	}
	return err
}

// address gives each record its topic and partition.
func (s *sender) address(records []*sarama.ProducerMessage) error {
	all, err := s.client.Partitions(s.topic)
	if err != nil {
		return explain(err)
	}
	available, err := s.client.WritablePartitions(s.topic)
	if err != nil || len(available) == 0 {
		available = all // the send waits for a leader, or says why there is none
	}
	s.turn++
	for _, record := range records {
		record.Topic, record.Partition = s.topic, available[s.turn%uint(len(available))]
		if key, hasKey := record.Key.(sarama.ByteEncoder); hasKey {
			record.Partition = int32(kafkaclient.PartitionForKey(key, len(all)))
		}
	}
	return nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		return errors.New("the topic does not exist, and the broker did not create it")
	case errors.Is(err, sarama.ErrInvalidTopic):
		return errors.New("that is not a valid name for a topic to write to, or the topic is the broker's own")
	case errors.Is(err, sarama.ErrInvalidRecord):
		return errors.New("the broker refused a record; a compacted topic needs keys: --property parse.key=true")
	case errors.Is(err, sarama.ErrMessageSizeTooLarge):
		return errors.New("a line or a batch exceeds the topic's max.message.bytes: raise that, or lower batch.size")
	case errors.Is(err, io.EOF), errors.Is(err, sarama.ErrOutOfBrokers), errors.As(err, new(*net.OpError)):
		return fmt.Errorf("lost the connection to the broker, and the retries are used up: %w", err)
	}
	return err
}
