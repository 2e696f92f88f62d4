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

// Mark is a group's offset in a partition, and the text that is stored with it.
type Mark struct {
	Partition
	Offset   int64
	Metadata string
	Epoch    *int32 // the leader epoch of the last record read; nil if it is not known
}

// coordinated is a group or a transactional id.
type coordinated struct {
	name string
	kind sarama.CoordinatorType
}

// named says whose ACL is missing, which the error's own text does not.
func (key coordinated) named(err error) error {
	switch {
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed) && key.kind == sarama.CoordinatorGroup:
		return fmt.Errorf("%w (no ACL allows it on group %q)", err, key.name)
	case errors.Is(err, sarama.ErrTransactionalIDAuthorizationFailed) && key.kind == sarama.CoordinatorTransaction:
		return fmt.Errorf("%w (no ACL allows Write on transactional id %q)", err, key.name)
	}
	return err
}

// Coordinator returns the broker that holds a group.
func (c *Cluster) Coordinator(ctx context.Context, group string) (Node, error) {
	return c.coordinator(ctx, coordinated{group, sarama.CoordinatorGroup})
}

func (c *Cluster) coordinator(ctx context.Context, key coordinated) (Node, error) {
	if node, known := c.coordinators[key]; known {
		return node, nil
	}
	err := c.askAny(ctx, func(broker *sarama.Broker) error {
		response, err := broker.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 3, CoordinatorKey: key.name, CoordinatorType: key.kind})
		switch {
		case err != nil:
			return err
		case response.Err != sarama.ErrNoError:
			return response.Err
		case response.Coordinator == nil:
			return sarama.ErrConsumerCoordinatorNotAvailable
		}
		c.coordinators[key] = Node{response.Coordinator.ID(), response.Coordinator.Addr()}
		return nil
	})
	return c.coordinators[key], key.named(err)
}

// AskCoordinator is Ask, of a group's coordinator. If that is gone or has moved, the next call looks for it again.
func (c *Cluster) AskCoordinator(ctx context.Context, group string, timeout time.Duration, ask func(*sarama.Broker) error) error {
	return c.askCoordinator(ctx, coordinated{group, sarama.CoordinatorGroup}, timeout, ask)
}

func (c *Cluster) askCoordinator(ctx context.Context, key coordinated, timeout time.Duration, ask func(*sarama.Broker) error) error {
	node, err := c.coordinator(ctx, key)
	if err != nil {
		return err
	}
	err = c.Ask(ctx, node.Addr, timeout, ask)
	if err != nil && !errors.As(err, new(sarama.KError)) ||
		IsAny(err, sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrRequestTimedOut) {
		delete(c.coordinators, key)
	}
	return key.named(err)
}

// Committed returns all of a group's offsets.
func (c *Cluster) Committed(ctx context.Context, group string, timeout time.Duration) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	err := c.AskCoordinator(ctx, group, timeout, func(broker *sarama.Broker) error {
		marks, err := fetchMarks(broker, sarama.NewOffsetFetchRequest(sarama.V2_8_0_0, group, nil))
		for _, mark := range marks {
			offsets[mark.Partition] = mark.Offset
		}
		return err
	})
	return offsets, err
}

// StableMarks returns a group's offsets in some partitions, or sarama.ErrUnstableOffsetCommit while a transaction
// has one pending there. Brokers before Kafka 2.5 can't tell, and give what is committed so far.
func (c *Cluster) StableMarks(ctx context.Context, group string, partitions []Partition, timeout time.Duration) (marks []Mark, err error) {
	const firstStableVersion = 7
	if len(partitions) == 0 {
		return nil, nil // the request would ask for all
	}
	request := sarama.NewOffsetFetchRequest(sarama.V2_8_0_0, group, nil)
	request.RequireStable = true
	for _, p := range partitions {
		request.AddPartition(p.Topic, p.Number)
	}
	err = c.AskCoordinator(ctx, group, timeout, func(broker *sarama.Broker) (err error) {
		marks, err = fetchMarks(broker, request)
		if request.Version < firstStableVersion { // Sarama has lowered it, and then refused to send the flag
			request.RequireStable = false
			marks, err = fetchMarks(broker, request)
		}
		return err
	})
	return marks, err
}

// Marks returns all of a group's offsets. With stable partitions, it first waits until no transaction has an offset
// pending in those; a broker tells of that only in partitions that are named, or have an offset already.
func (c *Cluster) Marks(ctx context.Context, group string, stable map[string][]int32) (marks []Mark, err error) {
	err = c.askPatiently(ctx, coordinated{group, sarama.CoordinatorGroup}, func(broker *sarama.Broker) (err error) {
		named, all := sarama.NewOffsetFetchRequest(sarama.V2_8_0_0, group, stable), sarama.NewOffsetFetchRequest(sarama.V2_8_0_0, group, nil)
		if stable != nil {
			named.RequireStable, all.RequireStable = true, true
			_, err = fetchMarks(broker, named)
		}
		if err == nil {
			marks, err = fetchMarks(broker, all)
		}
		return err
	})
	return marks, err
}

func fetchMarks(broker *sarama.Broker, request *sarama.OffsetFetchRequest) (marks []Mark, err error) {
	response, err := broker.FetchOffset(request)
	if err != nil {
		return nil, err
	}
	for topic, blocks := range response.Blocks {
		for number, block := range blocks {
			if block.Err != sarama.ErrNoError {
				return nil, fmt.Errorf("%v: %w", Partition{topic, number}, block.Err)
			}
			if block.Offset >= 0 {
				mark := Mark{Partition: Partition{topic, number}, Offset: block.Offset, Metadata: block.Metadata}
				if block.LeaderEpoch >= 0 {
					mark.Epoch = &block.LeaderEpoch
				}
				marks = append(marks, mark)
			}
		}
	}
	return marks, Refusal(response.Err)
}

// Commit stores offsets. After an error, any of them may have been stored.
func (c *Cluster) Commit(ctx context.Context, as Membership, offsets map[Partition]int64, timeout time.Duration) error {
	var marks []Mark
	for p, offset := range offsets {
		marks = append(marks, Mark{Partition: p, Offset: offset})
	}
	return c.CommitMarks(ctx, as, timeout, marks...)
}

// CommitMarks is Commit, with metadata and epochs.
func (c *Cluster) CommitMarks(ctx context.Context, as Membership, timeout time.Duration, marks ...Mark) error {
	request := &sarama.OffsetCommitRequest{
		Version: 8, ConsumerGroup: as.Group, ConsumerID: as.MemberID, ConsumerGroupGeneration: as.Generation, RetentionTime: -1,
	}
	for _, mark := range marks {
		epoch := int32(NoEpoch)
		if mark.Epoch != nil {
			epoch = *mark.Epoch
		}
		// AddBlock would claim leader epoch 0, from which Java's consumer infers that the log was truncated.
		request.AddBlockWithLeaderEpoch(mark.Topic, mark.Number, mark.Offset, epoch, sarama.ReceiveTime, mark.Metadata)
	}
	return c.AskCoordinator(ctx, as.Group, timeout, func(broker *sarama.Broker) error {
		response, err := broker.CommitOffset(request)
		if err != nil {
			return err
		}
		for _, mark := range marks {
			code, answered := response.Errors[mark.Topic][mark.Number]
			if !answered {
				return sarama.ErrIncompleteResponse
			}
			if code != sarama.ErrNoError {
				return fmt.Errorf("%v: %w", mark.Partition, code)
			}
		}
		return nil
	})
}
