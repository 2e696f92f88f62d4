package brokerview

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answer is what one member alone knows. What came before an error is kept.
type answer struct {
	dirs                []Dir
	sizes, starts, ends []figure
	groups              []Group
	err                 error
}

// figure is a number about a partition.
type figure struct {
	topic  string
	number int32
	value  int64
}

// gather asks for groups last: a broker tells their offsets only after a word with the controller.
func (a *answer) gather(ctx context.Context, broker kmsg.Requestor, id int32, topics []Topic) (err error) {
	if a.starts, err = listOffsets(ctx, broker, id, topics, sarama.OffsetOldest); err != nil {
		return err
	}
	if a.ends, err = listOffsets(ctx, broker, id, topics, sarama.OffsetNewest); err != nil {
		return err
	}
	if err := a.gatherDirs(ctx, broker); err != nil {
		return err
	}
	return a.gatherGroups(ctx, broker, id, topics)
}

// listOffsets asks about the partitions that a broker leads. It leaves out those that can't tell, as one that has
// just changed its leader.
func listOffsets(ctx context.Context, broker kmsg.Requestor, id int32, topics []Topic, when int64) (found []figure, err error) {
	request := kmsg.NewPtrListOffsetsRequest()
	for _, t := range topics {
		asked := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
		for _, p := range t.Partitions {
			if p.Leader == id {
				one := kmsg.NewListOffsetsRequestTopicPartition()
				one.Partition, one.Timestamp = p.Number, when
				asked.Partitions = append(asked.Partitions, one)
			}
		}
		if asked.Partitions != nil {
			request.Topics = append(request.Topics, asked)
		}
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				found = append(found, figure{t.Topic, p.Partition, p.Offset})
			}
		}
	}
	return found, nil
}

func (a *answer) gatherDirs(ctx context.Context, broker kmsg.Requestor) error {
	response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, broker)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("describe its disks: %w", err)
	}
	for _, dir := range response.Dirs {
		a.dirs = append(a.dirs, Dir{Path: dir.Dir, Offline: dir.ErrorCode != 0, TotalBytes: dir.TotalBytes, FreeBytes: dir.UsableBytes})
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				a.sizes = append(a.sizes, figure{t.Topic, p.Partition, p.Size})
			}
		}
	}
	return nil
}
