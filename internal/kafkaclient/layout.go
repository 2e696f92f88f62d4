package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// offsetsTimeout bounds a search by time, which may have to read a segment.
const offsetsTimeout = 10 * time.Second

// Partition names a partition.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return fmt.Sprintf("partition %d of topic %q", p.Number, p.Topic) }

// Compare orders partitions by topic and number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// Partitions flattens the protocol's numbers by topic.
func Partitions(byTopic map[string][]int32) (all []Partition) {
	for topic, numbers := range byTopic {
		for _, number := range numbers {
			all = append(all, Partition{topic, number})
		}
	}
	return all
}

// Layout is what one broker has said of its cluster.
type Layout struct {
	ClusterID string
	Brokers   []Node
	Topics    map[string]Topic
	// Refused has the reason for each topic that was asked for and is not in Topics.
	Refused map[string]error
}

// Topic is a topic of a Layout.
type Topic struct {
	ID      sarama.Uuid // zero before Kafka 2.8
	Leaders []string    // the address of each partition's; empty where there is none
	Epochs  []int32     // of each partition's leader
}

// Leader returns the address of a partition's leader.
func (l Layout) Leader(p Partition) (string, error) {
	leaders := l.Topics[p.Topic].Leaders
	switch {
	case p.Number < 0 || int(p.Number) >= len(leaders):
		return "", fmt.Errorf("%v: %w", p, cmp.Or[error](l.Refused[p.Topic], sarama.ErrUnknownTopicOrPartition))
	case leaders[p.Number] == "":
		return "", fmt.Errorf("%v has no leader", p)
	}
	return leaders[p.Number], nil
}

// NoEpoch in a request asks the broker not to check the leader epoch.
const NoEpoch = -1

// Epoch returns a partition's leader epoch. A topic without an id has none to rely on: its epochs start
// again, unnoticed, if it is replaced.
func (l Layout) Epoch(p Partition) int32 {
	topic := l.Topics[p.Topic]
	if topic.ID == (sarama.Uuid{}) || p.Number < 0 || int(p.Number) >= len(topic.Epochs) {
		return NoEpoch
	}
	return topic.Epochs[p.Number]
}

// PartitionsOf lists a topic's partitions.
func (l Layout) PartitionsOf(topic string) (all []Partition) {
	for number := range l.Topics[topic].Leaders {
		all = append(all, Partition{topic, int32(number)})
	}
	return all
}

// Layout looks topics up, or all if none is named. It creates none.
func (c *Cluster) Layout(ctx context.Context, topics ...string) (Layout, error) {
	return c.layout(ctx, sarama.NewMetadataRequest(sarama.V2_8_0_0, topics))
}

// LayoutCreating is Layout, but lets the broker create the topics that are missing.
func (c *Cluster) LayoutCreating(ctx context.Context, topics ...string) (Layout, error) {
	request := sarama.NewMetadataRequest(sarama.V2_8_0_0, topics)
	request.AllowAutoTopicCreation = true
	return c.layout(ctx, request)
}

// LayoutAt is Layout as one broker knows it.
func (c *Cluster) LayoutAt(ctx context.Context, addr string, topics ...string) (layout Layout, err error) {
	err = c.Ask(ctx, addr, lookupTimeout, func(broker *sarama.Broker) error {
		metadata, err := broker.GetMetadata(sarama.NewMetadataRequest(sarama.V2_8_0_0, topics))
		if err == nil {
			layout = layoutOf(metadata)
		}
		return err
	})
	return layout, err
}

func (c *Cluster) layout(ctx context.Context, request *sarama.MetadataRequest) (Layout, error) {
	var metadata *sarama.MetadataResponse
	err := c.askAny(ctx, func(broker *sarama.Broker) (err error) {
		metadata, err = broker.GetMetadata(request)
		if err == nil && len(metadata.Brokers) == 0 {
			err = sarama.ErrBrokerNotAvailable // it is starting
		}
		return err
	})
	if err != nil {
		return Layout{}, err
	}
	layout := layoutOf(metadata)
	c.remember(layout.Brokers)
	return layout, nil
}

func layoutOf(metadata *sarama.MetadataResponse) Layout {
	layout := Layout{Topics: map[string]Topic{}, Refused: map[string]error{}}
	if metadata.ClusterID != nil {
		layout.ClusterID = *metadata.ClusterID
	}
	addrs := map[int32]string{}
	for _, broker := range metadata.Brokers {
		addrs[broker.ID()] = broker.Addr()
		layout.Brokers = append(layout.Brokers, Node{broker.ID(), broker.Addr()})
	}
	for _, topic := range metadata.Topics {
		if len(topic.Partitions) == 0 {
			layout.Refused[topic.Name] = cmp.Or(topic.Err, sarama.ErrLeaderNotAvailable)
			continue
		}
		leaders, epochs := make([]string, len(topic.Partitions)), make([]int32, len(topic.Partitions))
		for _, partition := range topic.Partitions {
			if partition.ID >= 0 && int(partition.ID) < len(leaders) {
				leaders[partition.ID], epochs[partition.ID] = addrs[partition.Leader], partition.LeaderEpoch
			}
		}
		layout.Topics[topic.Name] = Topic{topic.Uuid, leaders, epochs}
	}
	return layout
}

// Offsets asks the leaders for each partition's offset at a time: Unix milliseconds, sarama.OffsetOldest or
// sarama.OffsetNewest. It is -1 where no record is that late. The error tells of the partitions that are left out.
func (c *Cluster) Offsets(
	ctx context.Context, layout Layout, partitions []Partition, when int64, isolation sarama.IsolationLevel,
) (map[Partition]int64, error) {
	var failures []error
	byLeader := map[string][]Partition{}
	for _, p := range partitions {
		if leader, err := layout.Leader(p); err != nil {
			failures = append(failures, err)
		} else {
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	offsets := map[Partition]int64{}
	for leader, led := range byLeader {
		request := sarama.NewOffsetRequest(sarama.V2_8_0_0)
		request.IsolationLevel = isolation
		for _, p := range led {
			request.AddBlock(p.Topic, p.Number, when, 1)
		}
		failures = append(failures, c.Ask(ctx, leader, offsetsTimeout, func(broker *sarama.Broker) error {
			response, err := broker.GetAvailableOffsets(request)
			if err != nil {
				return err
			}
			return collectOffsets(offsets, led, response)
		}))
	}
	return offsets, errors.Join(failures...)
}

func collectOffsets(into map[Partition]int64, asked []Partition, response *sarama.OffsetResponse) (failure error) {
	for _, p := range asked {
		switch block := response.GetBlock(p.Topic, p.Number); {
		case block == nil:
			failure = fmt.Errorf("%v: %w", p, sarama.ErrIncompleteResponse)
		case block.Err != sarama.ErrNoError:
			failure = fmt.Errorf("%v: %w", p, block.Err)
		default:
			into[p] = block.Offset
		}
	}
	return failure
}
