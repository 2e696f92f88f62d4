// Package coordinator runs the consumer groups whose partitions of __consumer_offsets this broker
// leads. Package group makes the decisions on membership.
package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/settings"
)

const (
	tickEvery     = 100 * time.Millisecond
	idleTickEvery = time.Second // while this broker coordinates nothing
	// loadWait spares a client its back-off when a partition is about to be loaded.
	loadWait = 500 * time.Millisecond
)

// Config holds the parts of the broker that groups need.
type Config struct {
	BrokerID   int32
	Settings   settings.Groups
	Controller *controller.Controller
	Replicas   *replica.Manager
	Logger     *slog.Logger
}

// Coordinator is safe for concurrent use. Its errors are those of Kafka's group APIs.
type Coordinator struct {
	Config
	creating sync.Mutex

	mu     sync.Mutex
	image  *metadata.Image  // that shards follows from
	shards map[int32]*shard // replaced, never changed in place

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns at once.
func Start(config Config) *Coordinator {
	c := &Coordinator{Config: config}
	c.closing, c.stop = context.WithCancel(context.Background())
	c.running.Go(c.keepTime)
	return c
}

// Close follows the last request. It never fails.
func (c *Coordinator) Close() error {
	c.stop()
	for _, s := range c.currentShards() {
		s.retire()
	}
	c.running.Wait()
	return nil
}

func (c *Coordinator) keepTime() {
	for wait := idleTickEvery; ; {
		select {
		case <-c.closing.Done():
			return
		case <-time.After(wait):
		}
		wait = idleTickEvery
		for _, s := range c.currentShards() {
			s.tick()
			wait = tickEvery
		}
	}
}

// currentShards first brings them in line with the metadata.
func (c *Coordinator) currentShards() map[int32]*shard {
	c.mu.Lock()
	defer c.mu.Unlock()
	image := c.Controller.Image()
	topic := image.Topics[metadata.OffsetsTopic]
	if image == c.image || topic == nil || c.closing.Err() != nil {
		return c.shards
	}
	shards := map[int32]*shard{}
	for i, p := range topic.Partitions {
		index := int32(i)
		if old := c.shards[index]; old != nil && old.leaderEpoch == p.LeaderEpoch {
			shards[index] = old
		} else if log, err := c.Replicas.Get(topic.Name, index); err == nil && p.Leader == c.BrokerID {
			shards[index] = c.newShard(index, log, p.LeaderEpoch)
		}
	}
	for index, old := range c.shards {
		if shards[index] != old {
			c.running.Go(old.retire)
		}
	}
	c.image, c.shards = image, shards
	return shards
}

// partitionOf is Kafka's choice, which goes by Java's hash of the name.
func partitionOf(group string, topic *metadata.Topic) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	return max(hash, -hash, 0) % int32(len(topic.Partitions))
}

// shardOf returns the loaded shard of a group that this broker coordinates.
func (c *Coordinator) shardOf(group string) (*shard, error) {
	topic := c.Controller.Image().Topics[metadata.OffsetsTopic]
	switch {
	case len(group) > math.MaxInt16:
		return nil, kerr.InvalidGroupID
	case topic == nil:
		return nil, kerr.NotCoordinator
	}
	s := c.currentShards()[partitionOf(group, topic)]
	if s == nil {
		return nil, kerr.NotCoordinator
	}
	return s, s.awaitLoad()
}

// Find returns the broker that coordinates a group.
func (c *Coordinator) Find(group string) (metadata.Broker, error) {
	topic, err := c.OffsetsTopic()
	if err != nil {
		return metadata.Broker{}, refusal.New(kerr.CoordinatorNotAvailable, "cannot create %s: %v", metadata.OffsetsTopic, err)
	}
	index := partitionOf(group, topic)
	if b := c.Controller.Image().Brokers[topic.Partitions[index].Leader]; b.Active() {
		return b, nil
	}
	return metadata.Broker{}, refusal.New(kerr.CoordinatorNotAvailable, "partition %d of %s is offline", index, topic.Name)
}

// OffsetsTopic creates it on first use.
func (c *Coordinator) OffsetsTopic() (*metadata.Topic, error) {
	if topic := c.Controller.Image().Topics[metadata.OffsetsTopic]; topic != nil {
		return topic, nil
	}
	if !c.creating.TryLock() { // without a controller that takes long, and the others need not queue
		return nil, errors.New("it is being created")
	}
	defer c.creating.Unlock()
	image := c.Controller.Image()
	if err := image.RequireProtocol(metadata.GroupsProtocol, "consumer groups"); err != nil {
		return nil, err
	}
	replicas, err := image.Place(nil, int(c.Settings.Partitions), min(int(c.Settings.Copies), len(image.Brokers)))
	if err == nil {
		image, err = c.Controller.Propose(c.closing, metadata.Command{CreateTopic: &metadata.CreateTopic{
			Name: metadata.OffsetsTopic, ID: uuid.New(), Replicas: replicas, WantedCopies: int(c.Settings.Copies),
			Configs: map[string]string{"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": strconv.FormatInt(c.Settings.SegmentBytes, 10)},
		}})
	}
	if topic := image.Topics[metadata.OffsetsTopic]; topic != nil {
		c.Controller.Spread()
		return topic, nil
	}
	c.Logger.Warn("cannot create the topic for consumer groups", "error", err)
	return nil, err
}
