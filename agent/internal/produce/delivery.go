package produce

import (
	"context"
	"math"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

const (
	defaultLineBytes  = 1 << 20
	defaultBatchBytes = 256 << 10
	// maxSettingBytes keeps the largest request below the 100 MiB that Sarama and Kafka allow.
	maxSettingBytes  = 64 << 20
	maxLeaderLookups = 10
)

// Delivery says how records are sent.
type Delivery struct {
	acks         sarama.RequiredAcks
	compression  sarama.CompressionCodec
	idempotent   bool
	retries      int
	retryBackoff time.Duration
	batchBytes   int
	lineBytes    int
}

// ParseDelivery reads a Delivery, and reports problems through the properties.
func ParseDelivery(p *kafkacli.Properties) Delivery {
	acks := map[string]sarama.RequiredAcks{
		"all": sarama.WaitForAll, "-1": sarama.WaitForAll, "0": sarama.NoResponse, "1": sarama.WaitForLocal,
	}
	codecs := map[string]sarama.CompressionCodec{
		"none": sarama.CompressionNone, "gzip": sarama.CompressionGZIP, "snappy": sarama.CompressionSnappy,
		"lz4": sarama.CompressionLZ4, "zstd": sarama.CompressionZSTD,
	}
	d := Delivery{
		acks:         acks[p.Choice("acks", "all", "-1", "0", "1")],
		compression:  codecs[p.Choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")],
		retries:      p.Int("retries", 10, 0, math.MaxInt32),
		retryBackoff: p.Millis("retry.backoff.ms", 250*time.Millisecond),
		batchBytes:   p.Int("batch.size", defaultBatchBytes, 0, maxSettingBytes),
		lineBytes:    p.Int("max.request.size", defaultLineBytes, 1, maxSettingBytes),
	}
	canBeIdempotent := d.acks == sarama.WaitForAll && d.retries > 0
	if d.idempotent = p.Bool("enable.idempotence", canBeIdempotent); d.idempotent && !canBeIdempotent {
		p.Rejectf("enable.idempotence=true needs acks=all and retries above 0")
	}
	return d
}

func (d Delivery) configure(ctx context.Context, config *sarama.Config) {
	config.Metadata.AllowAutoTopicCreation = true
	config.Net.MaxOpenRequests = 1 // so that a retry can't be overtaken
	producer := &config.Producer
	producer.RequiredAcks = d.acks
	producer.Compression = d.compression
	producer.Idempotent = d.idempotent
	producer.Retry.Max = d.retries
	producer.Retry.BackoffFunc = kafkacli.Backoff(ctx, d.retryBackoff)
	producer.Partitioner = sarama.NewManualPartitioner
	producer.Return.Successes = true
	producer.MaxMessageBytes = maxSettingBytes + 1<<20 // out of the way: lines and batches are bounded before Sarama
	// Sarama looks a leader up only once for each attempt, so the look-up must outlast an election.
	config.Metadata.Retry.Max = max(config.Metadata.Retry.Max, min(d.retries, maxLeaderLookups))
}
