package broker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/testrig"
)

func storedCodec(r *rig, topic string) int {
	var stored kmsg.RecordBatch
	must(r.t, stored.ReadFrom(r.fetch(topic, 0).RecordBatches))
	return int(stored.Attributes & 7)
}

func line(i int) string { return padded(fmt.Sprint("line ", i), 200) }

func newFranz(t *testing.T, r *rig, topic string, options ...kgo.Opt) (*kgo.Client, context.Context) {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.broker.Addr()), kgo.AllowAutoTopicCreation(),
		kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic))...)
	must(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return client, ctx
}

// roundTrip produces the lines from first up to end, and expects them next from the consumer.
func roundTrip(ctx context.Context, t *testing.T, client *kgo.Client, first, end int) {
	t.Helper()
	var sent []*kgo.Record
	for i := first; i < end; i++ {
		sent = append(sent, &kgo.Record{Key: []byte("key"), Value: []byte(line(i)), Headers: []kgo.RecordHeader{{Key: "null"}}})
	}
	must(t, client.ProduceSync(ctx, sent...).FirstErr())
	for next := first; next < end; {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for _, record := range fetches.Records() {
			equal(t, "the record", fmt.Sprint(record.Offset, string(record.Value)), fmt.Sprint(next, line(next)))
			next++
		}
	}
}

func TestFranzGoWithEachCodec(t *testing.T) {
	r := start(t)
	for number, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		topic := fmt.Sprint("codec-", number)
		r.create(topic)
		client, ctx := newFranz(t, r, topic, kgo.ProducerBatchCompression(codec), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		roundTrip(ctx, t, client, 0, 500)
		equal(t, "the stored codec", storedCodec(r, topic), number)
	}
}

func TestFranzGoCarriesOnThroughARestart(t *testing.T) {
	port, err := testrig.ReservePort()
	must(t, err)
	defer port.Release()
	config := newConfig(t)
	config.Listen = port.Addr
	r := startWith(t, config)
	r.create("t")
	client, ctx := newFranz(t, r, "t", kgo.MetadataMinAge(patience/1000))
	roundTrip(ctx, t, client, 0, 100)
	r.restart()
	roundTrip(ctx, t, client, 100, 200)
}

func TestSaramaAtEachVersionAndCodec(t *testing.T) {
	r := start(t)
	for codec, version := range []sarama.KafkaVersion{sarama.V0_11_0_0, sarama.V1_0_0_0, sarama.V2_1_0_0, sarama.V2_8_0_0, sarama.MaxVersion} {
		t.Run(version.String(), func(t *testing.T) {
			config := sarama.NewConfig()
			config.Version, config.ApiVersionsRequest = version, version == sarama.MaxVersion // older releases do not negotiate
			config.Producer.Compression, config.Producer.Return.Successes = sarama.CompressionCodec(codec), true
			config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
			config.Consumer.MaxWaitTime = patience / 1000
			client, err := sarama.NewClient([]string{r.broker.Addr()}, config)
			must(t, err)
			defer client.Close()
			saramaRoundTrip(t, client, version.String())
			equal(t, "the stored codec", storedCodec(r, version.String()), codec)
		})
	}
}

func saramaRoundTrip(t *testing.T, client sarama.Client, topic string) {
	const count = 100
	producer, err := sarama.NewSyncProducerFromClient(client)
	must(t, err)
	defer producer.Close()
	var sent []*sarama.ProducerMessage
	for i := range count {
		sent = append(sent, &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(line(i))})
	}
	must(t, producer.SendMessages(sent))

	consumer, err := sarama.NewConsumerFromClient(client)
	must(t, err)
	defer consumer.Close()
	partition, err := consumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
	must(t, err)
	defer partition.Close()
	eventually(t, "the messages", func() bool { return len(partition.Messages()) == count })
	for i := range count {
		equal(t, "the message", string((<-partition.Messages()).Value), line(i))
	}
}
