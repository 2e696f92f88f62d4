package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Membership is in whose name offsets are committed.
type Membership struct {
	Group      string
	MemberID   string // empty for a tool, which may commit only to a group without members
	Generation int32  // -1 for a tool
}

// Coordinator returns the broker that holds a group.
func (c *Cluster) Coordinator(ctx context.Context, group string) (Node, error) {
	if node, known := c.coordinators[group]; known {
		return node, nil
	}
	err := c.askAny(ctx, func(broker *sarama.Broker) error {
		response, err := broker.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 3, CoordinatorKey: group})
		switch {
		case err != nil:
			return err
		case response.Err != sarama.ErrNoError:
			return response.Err
		case response.Coordinator == nil:
			return sarama.ErrConsumerCoordinatorNotAvailable
		}
		c.coordinators[group] = Node{response.Coordinator.ID(), response.Coordinator.Addr()}
		return nil
	})
	return c.coordinators[group], err
}

// AskCoordinator is Ask, of a group's coordinator. If that is gone or has moved, the next call looks for it again.
func (c *Cluster) AskCoordinator(ctx context.Context, group string, timeout time.Duration, ask func(*sarama.Broker) error) error {
	node, err := c.Coordinator(ctx, group)
	if err != nil {
		return err
	}
	err = c.Ask(ctx, node.Addr, timeout, ask)
	if err != nil && !errors.As(err, new(sarama.KError)) ||
		IsAny(err, sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrRequestTimedOut) {
		delete(c.coordinators, group)
	}
	return err
}

// Committed returns all of a group's offsets.
func (c *Cluster) Committed(ctx context.Context, group string, timeout time.Duration) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	err := c.AskCoordinator(ctx, group, timeout, func(broker *sarama.Broker) error {
		response, err := broker.FetchOffset(sarama.NewOffsetFetchRequest(sarama.V2_8_0_0, group, nil))
		if err != nil {
			return err
		}
		for topic, blocks := range response.Blocks {
			for number, block := range blocks {
				if block.Err != sarama.ErrNoError {
					return fmt.Errorf("%v: %w", Partition{topic, number}, block.Err)
				}
				if block.Offset >= 0 {
					offsets[Partition{topic, number}] = block.Offset
				}
			}
		}
		return Refusal(response.Err)
	})
	return offsets, err
}

// Commit stores offsets. After an error, any of them may have been stored.
func (c *Cluster) Commit(ctx context.Context, as Membership, offsets map[Partition]int64, timeout time.Duration) error {
	request := &sarama.OffsetCommitRequest{
		Version: 8, ConsumerGroup: as.Group, ConsumerID: as.MemberID, ConsumerGroupGeneration: as.Generation, RetentionTime: -1,
	}
	for p, offset := range offsets {
		// AddBlock would claim leader epoch 0, from which Java's consumer infers that the log was truncated.
		request.AddBlockWithLeaderEpoch(p.Topic, p.Number, offset, -1, sarama.ReceiveTime, "")
	}
	return c.AskCoordinator(ctx, as.Group, timeout, func(broker *sarama.Broker) error {
		response, err := broker.CommitOffset(request)
		if err != nil {
			return err
		}
		for p := range offsets {
			code, answered := response.Errors[p.Topic][p.Number]
			if !answered {
				return sarama.ErrIncompleteResponse
			}
			if code != sarama.ErrNoError {
				return fmt.Errorf("%v: %w", p, code)
			}
		}
		return nil
	})
}
