package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/apachekafka"
)

// servers are the brokers of one product. They keep their addresses and data from Kill to Start.
type servers interface {
	Start() error
	Kill()
	Close()
	Addrs() []string
	PIDs() []int
}

// A product prepares so many brokers on the rig's disk, and starts none.
type product struct {
	name    string
	prepare func(r *rig, size int) (servers, error)
}

var (
	millrace = product{"Millrace", func(r *rig, size int) (servers, error) { return r.newCluster(size, nil) }}
	apache   = product{"Apache Kafka", func(r *rig, size int) (servers, error) {
		return apachekafka.Format(apachekafka.Config{Nodes: size, Production: true, Parent: r.dir, Properties: map[string]string{
			// The kernel then sizes the buffers, as it does for ours. Kafka's defaults are 100 and 64 KiB.
			"socket.send.buffer.bytes": "-1", "socket.receive.buffer.bytes": "-1", "replica.socket.receive.buffer.bytes": "-1",
			// A deleted topic must not burden a later run.
			"log.segment.delete.delay.ms": "0",
		}})
	}}
)

// A fleet is either product's brokers, as clients see them. Its topics have a copy on every broker.
type fleet struct {
	servers
	name   string
	topics int
}

// withIdleFleet lends the job brokers that have never run.
func (r *rig) withIdleFleet(p product, size int, job func(*fleet) error) error {
	brokers, err := p.prepare(r, size)
	if err != nil {
		return err
	}
	defer brokers.Close()
	syscall.Sync() // or this run would pay for what the last one wrote and deleted
	return job(&fleet{servers: brokers, name: p.name})
}

// withFleet lends the job new brokers that all serve.
func (r *rig) withFleet(ctx context.Context, p product, size int, job func(*fleet) error) error {
	return r.withIdleFleet(p, size, func(f *fleet) error {
		if err := f.Start(); err != nil {
			return err
		}
		err := f.awaitMetadata(ctx, f.name+" to serve", func(m *kmsg.MetadataResponse) bool { return len(m.Brokers) == size })
		if err != nil {
			return err
		}
		return job(f)
	})
}

func (f *fleet) client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(f.Addrs()...)}, options...)...)
}

func (f *fleet) withClient(job func(*kgo.Client) error, options ...kgo.Opt) error {
	client, err := f.client(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	return job(client)
}

func (f *fleet) measure(job func() error) (sample, error) { return processes(f.PIDs()).measure(job) }

// awaitMetadata waits until the condition holds for every broker's answer.
func (f *fleet) awaitMetadata(ctx context.Context, what string, condition func(*kmsg.MetadataResponse) bool) error {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	return f.withClient(func(admin *kgo.Client) error {
		return await(ctx, what, func() (bool, error) {
			return !slices.ContainsFunc(admin.SeedBrokers(), func(broker *kgo.Broker) bool {
				metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
				return err != nil || !condition(metadata)
			}), nil
		})
	})
}

// newFeed creates a topic, and returns once each partition has taken a first record, so that its files are there.
func (f *fleet) newFeed(ctx context.Context, partitions int, config map[string]string) (*feed, error) {
	f.topics++
	topic := &feed{fleet: f, topic: fmt.Sprint("feed-", f.topics), ends: make([]int64, partitions)}
	err := f.withClient(func(admin *kgo.Client) error {
		return createTopic(ctx, admin, topic.topic, int32(partitions), int16(len(f.Addrs())), config)
	})
	if err != nil {
		return nil, err
	}
	return topic, topic.write(ctx, partitions, eager...)
}

// withFeed lends the job a new topic, and deletes it afterwards.
func (f *fleet) withFeed(ctx context.Context, partitions int, config map[string]string, job func(context.Context, *feed) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	topic, err := f.newFeed(ctx, partitions, config)
	if err != nil {
		return err
	}
	syscall.Sync() // or this run would pay for what the last one wrote and deleted
	if err := job(ctx, topic); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	err = f.withClient(func(admin *kgo.Client) error { return deleteTopic(ctx, admin, topic.topic) })
	// Neither product tells a client when the files are gone.
	return errors.Join(err, sleep(ctx, 500*time.Millisecond))
}

// eager makes a client try again at once, so that a wait is the broker's and not its own.
var eager = []kgo.Opt{
	kgo.MetadataMinAge(10 * time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ProducerLinger(0),
	kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
}
