//go:build linux

package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/kafkaclient"
)

func newSaramaConfig(ctx context.Context) *sarama.Config {
	config := kafkaclient.Access{}.Config(ctx)
	config.Net.ReadTimeout = clientTimeout
	config.Metadata.Retry.Max = 0
	config.Metadata.AllowAutoTopicCreation = false
	config.Consumer.Return.Errors = true
	config.Consumer.MaxWaitTime = fetchWait
	config.Consumer.Retry.Backoff = retryPause
	return config
}

// patientClient waits for a partition to have a leader. Sarama's producer gives a batch up when one
// lookup fails, however many retries it has left. It then raises its epoch, after which no broker can
// tell that other batches are repeats.
type patientClient struct {
	sarama.Client
	ctx context.Context
}

func (c patientClient) RefreshMetadata(topics ...string) error {
	_ = c.Client.RefreshMetadata(topics...) // Leader, which follows, makes up for a failure
	return c.ctx.Err()
}

func (c patientClient) Leader(topic string, index int32) (*sarama.Broker, error) {
	return persist(c.ctx, func() (*sarama.Broker, error) { return c.Client.Leader(topic, index) })
}

func (c patientClient) Partitions(topic string) ([]int32, error) {
	return persist(c.ctx, func() ([]int32, error) { return c.Client.Partitions(topic) })
}

// persist tries until it succeeds or ctx ends.
func persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for {
		if result, err := try(); err == nil || !faultrig.Pause(ctx, retryPause) {
			return result, err
		}
	}
}

// startSaramaProducer starts Sarama's own idempotent producer, which allows one request in flight.
func (w *workload) startSaramaProducer() {
	config := newSaramaConfig(w.ctx)
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent, config.Producer.RequiredAcks = true, sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Producer.Retry.Max, config.Producer.Retry.Backoff = int(10*time.Minute/retryPause), retryPause
	client, err := sarama.NewClient(w.addrs, config)
	must(w.t, err)
	w.t.Cleanup(func() { _ = client.Close() })
	producer, err := sarama.NewAsyncProducerFromClient(patientClient{client, w.ctx})
	must(w.t, err)
	w.clients.Go(func() {
		w.feed(saramaProducer, func(p partition, r record) {
			producer.Input() <- &sarama.ProducerMessage{Topic: p.topic, Partition: p.index, Value: sarama.StringEncoder(r.String()), Metadata: r}
		})
		<-w.ctx.Done()
		producer.AsyncClose()
	})
	w.clients.Go(func() {
		for m := range producer.Successes() {
			w.noteAck(partition{m.Topic, m.Partition}, m.Metadata.(record), m.Offset)
		}
	})
	w.clients.Go(func() {
		for failure := range producer.Errors() {
			w.complainUnlessDone(saramaProducer, partition{failure.Msg.Topic, failure.Msg.Partition}, failure.Err)
		}
	})
}

func (w *workload) startSaramaConsumer() {
	consumer, err := sarama.NewConsumer(w.addrs, newSaramaConfig(w.ctx))
	must(w.t, err)
	w.t.Cleanup(func() { _ = consumer.Close() })
	for _, p := range w.partitions {
		w.clients.Go(func() {
			records, err := persist(w.ctx, func() (sarama.PartitionConsumer, error) { return consumer.ConsumePartition(p.topic, p.index, 0) })
			if err == nil {
				w.drain(p, records)
			}
		})
	}
}

func (w *workload) drain(p partition, records sarama.PartitionConsumer) {
	context.AfterFunc(w.ctx, records.AsyncClose)
	w.clients.Go(func() {
		for failure := range records.Errors() {
			if errors.Is(failure, sarama.ErrOffsetOutOfRange) {
				w.complainUnlessDone(saramaConsumer, p, failure.Err)
			}
		}
	})
	for m := range records.Messages() {
		w.noteRead(p, saramaConsumer, m.Value, m.Offset)
	}
}
