package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testrig"
)

const probeWriteGap = 5 * time.Millisecond

// The client's timers, as an operator who wants fast failover would set them. With kgo's defaults
// (5 s, 0.25 to 5 s, 10 s and 10 s) the figures would be the client's and not the cluster's.
const (
	probeMetadataMinAge = 50 * time.Millisecond
	probeRetryBackoff   = 25 * time.Millisecond
	probeProduceTimeout = 800 * time.Millisecond
	// Each request queued for a silent broker waits this long in turn, for a handshake. kgo's one
	// metadata request may stand behind five produces there, and hold up every partition.
	probeTimeoutOverhead = 200 * time.Millisecond
)

// A probe writes to every partition at a steady pace, and notes what became of each write.
type probe struct {
	client      *kgo.Client
	stopWriting context.CancelFunc
	writer      sync.WaitGroup
	logFailure  sync.Once

	mu      sync.Mutex
	ledgers [clusterPartitions]ledger
}

func startProbe(ctx context.Context, c *cluster) (*probe, error) {
	client, err := c.producer(kgo.ProducerLinger(0),
		kgo.MetadataMinAge(probeMetadataMinAge),
		kgo.RetryBackoffFn(func(int) time.Duration { return probeRetryBackoff }),
		kgo.ProduceRequestTimeout(probeProduceTimeout), kgo.RequestTimeoutOverhead(probeTimeoutOverhead))
	if err != nil {
		return nil, err
	}
	p := &probe{client: client}
	ctx, p.stopWriting = context.WithCancel(ctx)
	p.writer.Go(func() { p.writeSteadily(ctx) })
	return p, nil
}

func describeProbe() string {
	return fmt.Sprintf("One idempotent acks=all producer (franz-go) writes to each partition every %s, with no linger, "+
		"`MetadataMinAge` %s, a retry backoff of %s, `ProduceRequestTimeout` %s and `RequestTimeoutOverhead` %s.",
		probeWriteGap, probeMetadataMinAge, probeRetryBackoff, probeProduceTimeout, probeTimeoutOverhead)
}

func (p *probe) writeSteadily(ctx context.Context) {
	ticker := time.NewTicker(probeWriteGap)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		for partition := range int32(clusterPartitions) {
			p.write(context.WithoutCancel(ctx), partition) // stopping must not fail what is under way
		}
	}
}

func (p *probe) write(ctx context.Context, partition int32) {
	p.mu.Lock()
	n := len(p.ledgers[partition])
	p.ledgers[partition] = append(p.ledgers[partition], write{sent: time.Now()})
	p.mu.Unlock()
	record := &kgo.Record{Partition: partition, Value: []byte(strconv.Itoa(n))}
	p.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			p.ledgers[partition][n].acknowledged = time.Now()
			return
		}
		p.ledgers[partition][n].failed = true
		if !errors.Is(err, kgo.ErrClientClosed) {
			p.logFailure.Do(func() { log.Printf("the first produce to fail, on partition %d: %v", partition, err) })
		}
	})
}

// awaitWrites waits until every partition has acknowledged a write that was sent after the call.
func (p *probe) awaitWrites(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	start := time.Now()
	return await(ctx, "a write to every partition", func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !slices.ContainsFunc(p.ledgers[:], func(l ledger) bool { return !l.since(start).anyAcknowledged() }), nil
	})
}

// longestPause returns the longest pause of any partition from the given moment until now.
func (p *probe) longestPause(moment time.Time) (pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, l := range p.ledgers {
		pause = max(pause, l.longestPause(moment, now))
	}
	return pause
}

// failures returns how many writes have failed so far.
func (p *probe) failures() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.ledgers {
		count += l.failures()
	}
	return count
}

// verify ends the writing, and fails unless the topic holds every acknowledged record once and in
// order. It returns the number of records there.
func (p *probe) verify(ctx context.Context, addr string) (records int, err error) {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	p.stopWriting()
	p.writer.Wait()
	if err := p.client.Flush(ctx); err != nil {
		return 0, fmt.Errorf("wait for the last writes: %w", err)
	}
	stored, err := readNumbers(ctx, addr)
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, l := range p.ledgers {
		if err := l.mustMatch(stored[partition]); err != nil {
			return 0, fmt.Errorf("partition %d: %w", partition, err)
		}
		records += len(stored[partition])
	}
	return records, nil
}

func readNumbers(ctx context.Context, addr string) (stored [clusterPartitions][]int, err error) {
	topic, err := testrig.OpenTopic(ctx, addr, clusterTopic)
	if err != nil {
		return stored, err
	}
	defer topic.Close()
	var garbled error
	err = topic.Read(ctx, func(record *sarama.ConsumerMessage) {
		n, err := strconv.Atoi(string(record.Value))
		if err != nil {
			garbled = fmt.Errorf("partition %d, offset %d: %w", record.Partition, record.Offset, err)
		}
		stored[record.Partition] = append(stored[record.Partition], n)
	})
	return stored, errors.Join(err, garbled)
}

func (p *probe) close() {
	p.stopWriting()
	p.client.Close() // which frees a writer that waits for room
	p.writer.Wait()
}
