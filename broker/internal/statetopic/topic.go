// Package statetopic is what the coordinators of groups and of transactions have in common: a compacted
// topic of the broker's own, each of whose partitions makes its leader the coordinator of some keys.
package statetopic

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"unicode/utf16"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
)

// Host holds the parts of the broker that a coordinator needs.
type Host struct {
	BrokerID   int32
	Controller *controller.Controller
	Replicas   *replica.Manager
	Logger     *slog.Logger
}

// Topic describes one of these topics. It is safe for concurrent use.
type Topic struct {
	Host
	Name     string
	Feature  string // what it is for, in messages
	Protocol int    // that every member must speak before it is created

	Partitions, Copies, SegmentBytes int64 // with which it is created

	creating sync.Mutex
}

// PartitionOf is Kafka's choice, which goes by Java's hash of the key.
func PartitionOf(key string, topic *metadata.Topic) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	return max(hash, -hash, 0) % int32(len(topic.Partitions))
}

// Find returns the broker that coordinates a key.
func (t *Topic) Find(key string) (metadata.Broker, error) {
	topic, err := t.Ensure()
	if err != nil {
		return metadata.Broker{}, refusal.New(kerr.CoordinatorNotAvailable, "cannot create %s: %v", t.Name, err)
	}
	index := PartitionOf(key, topic)
	if b := t.Controller.Image().Brokers[topic.Partitions[index].Leader]; b.Active() {
		return b, nil
	}
	return metadata.Broker{}, refusal.New(kerr.CoordinatorNotAvailable, "partition %d of %s is offline", index, t.Name)
}

// Ensure creates the topic on first use.
func (t *Topic) Ensure() (*metadata.Topic, error) {
	if topic := t.Controller.Image().Topics[t.Name]; topic != nil {
		return topic, nil
	}
	if !t.creating.TryLock() { // without a controller that takes long, and the others need not queue
		return nil, errors.New("it is being created")
	}
	defer t.creating.Unlock()
	image := t.Controller.Image()
	if err := image.RequireProtocol(t.Protocol, t.Feature); err != nil {
		return nil, err
	}
	replicas, err := image.Place(nil, int(t.Partitions), min(int(t.Copies), len(image.Brokers)))
	if err == nil {
		image, err = t.Controller.Propose(context.Background(), metadata.Command{CreateTopic: &metadata.CreateTopic{
			Name: t.Name, ID: uuid.New(), Replicas: replicas, WantedCopies: int(t.Copies),
			Configs: map[string]string{"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": strconv.FormatInt(t.SegmentBytes, 10)},
		}})
	}
	if topic := image.Topics[t.Name]; topic != nil {
		t.Controller.Spread()
		return topic, nil
	}
	t.Logger.Warn("cannot create the topic for "+t.Feature, "error", err)
	return nil, err
}
