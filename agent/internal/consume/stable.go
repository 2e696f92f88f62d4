package consume

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

// heldBackTimeout is how long the command's end may wait to learn of open transactions.
const heldBackTimeout = 5 * time.Second

// stableOffset returns where a partition's oldest open transaction begins, or else its end. Sarama's own newest
// offset lies after that, and a reader that started there would print only the rest of the transaction.
func (s *subscription) stableOffset(id partitionID) (int64, error) {
	layout, err := s.cluster.Layout(s.ctx, id.topic)
	if err != nil {
		return 0, err
	}
	partition := kafkaclient.Partition{Topic: id.topic, Number: id.number}
	offsets, err := s.cluster.Offsets(s.ctx, layout, []kafkaclient.Partition{partition}, Latest, sarama.ReadCommitted)
	return offsets[partition], err
}

// warnIfHeldBack tells a reader that has run dry from one that waits behind open transactions.
func (j Job) warnIfHeldBack(ctx context.Context, target kafkacli.Target) {
	if j.Fetching.isolation != sarama.ReadCommitted {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, heldBackTimeout)
	defer cancel()
	cluster := target.Connections()
	defer cluster.Close()
	layout, err := cluster.Layout(ctx)
	partitions := j.partitionsIn(layout)
	// The ends come first, so that a record that is written between the two does not look held back.
	ends, endsErr := cluster.Offsets(ctx, layout, partitions, Latest, sarama.ReadUncommitted)
	stable, stableErr := cluster.Offsets(ctx, layout, partitions, Latest, sarama.ReadCommitted)
	for _, p := range slices.SortedFunc(maps.Keys(stable), kafkaclient.Partition.Compare) {
		if stable[p] < ends[p] {
			j.Warn(fmt.Errorf("an open transaction holds back offsets %d to %d of %v", stable[p], ends[p]-1, p))
		}
	}
	if err = cmp.Or(err, endsErr, stableErr); err != nil {
		j.Warn(fmt.Errorf("look for open transactions: %w", err))
	}
}

func (j Job) partitionsIn(layout kafkaclient.Layout) (wanted []kafkaclient.Partition) {
	for topic := range layout.Topics {
		if topic == j.Topic || j.Topic == "" && j.Include.Matches(topic) && !kafkaclient.IsInternal(topic) {
			wanted = append(wanted, layout.PartitionsOf(topic)...)
		}
	}
	return slices.DeleteFunc(wanted, func(p kafkaclient.Partition) bool { return j.Partition != AllPartitions && p.Number != j.Partition })
}
