package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// ErrNoMatch is the trouble of a consumer whose Match has picked no topic so far.
var ErrNoMatch = errors.New("no topic matches")

// shape is what an assignment depends on, by topic. A change calls for a rebalance.
type shape map[string]topicShape

type topicShape struct {
	id         sarama.Uuid
	partitions int
}

func shapeOf(layout kafkaclient.Layout, wanted func(topic string) bool) shape {
	s := shape{}
	for name, topic := range layout.Topics {
		if wanted(name) {
			s[name] = topicShape{topic.ID, len(topic.Leaders)}
		}
	}
	return s
}

// subscription includes named topics that don't exist yet.
func (c *Config) subscription(layout kafkaclient.Layout) []string {
	if len(c.Topics) > 0 {
		return c.Topics
	}
	return slices.Sorted(maps.Keys(shapeOf(layout, c.wants)))
}

func (c *Config) streams(layout kafkaclient.Layout) map[string]bool {
	streams := map[string]bool{}
	for _, topic := range c.subscription(layout) {
		for _, p := range layout.PartitionsOf(topic) {
			streams[streamOf(layout, p)] = true
		}
	}
	return streams
}

// absent says what there is not to read.
func (c *Config) absent(layout kafkaclient.Layout) (all error) {
	if len(c.subscription(layout)) == 0 {
		return ErrNoMatch
	}
	for _, topic := range c.Topics {
		if err := layout.Refused[topic]; errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
			all = errors.Join(all, fmt.Errorf("topic %q does not exist", topic))
		} else if err != nil {
			all = errors.Join(all, fmt.Errorf("topic %q: %w", topic, err))
		}
	}
	return all
}

// findEnds notes where each partition ends now. Only a bounded consumer waits for one that can't tell.
func (c *Consumer) findEnds(ctx context.Context) error {
	layout, err := c.cluster.Layout(ctx, c.config.Topics...)
	if err != nil {
		return err
	}
	var partitions []kafkaclient.Partition
	for _, topic := range c.config.subscription(layout) {
		partitions = append(partitions, layout.PartitionsOf(topic)...)
	}
	ends, err := c.cluster.Offsets(ctx, layout, partitions, sarama.OffsetNewest, c.config.Isolation)
	if err != nil && c.config.Bounded {
		return err
	}
	c.ends, c.missing = map[string]int64{}, c.config.absent(layout)
	for _, p := range partitions {
		end, known := ends[p]
		if !known {
			end = sarama.OffsetNewest
		}
		c.ends[streamOf(layout, p)] = end
	}
	return nil
}
