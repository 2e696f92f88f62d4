package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// trailEpochs is how many epochs a cursor remembers.
const trailEpochs = 32

// position is an offset, and the leader epoch of what was read before it. A log in which that epoch reaches the
// offset still holds all that was read, since one leader wrote it; any other has been cut (KIP-320).
type position struct {
	offset int64
	epoch  int32
}

// at returns a position of which nothing was read, and which so can't be checked.
func at(offset int64) position { return position{offset, kafkaclient.NoEpoch} }

// epochEnds returns where each epoch's batches end in an answer.
func epochEnds(block *sarama.FetchResponseBlock) (ends []position) {
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			continue
		}
		if last := len(ends) - 1; last >= 0 && ends[last].epoch == batch.PartitionLeaderEpoch {
			ends = ends[:last]
		}
		ends = append(ends, position{batch.LastOffset() + 1, batch.PartitionLeaderEpoch})
	}
	return ends
}

// position has no epoch after batches without records, which Sarama drops. An earlier one would look like a cut.
func (d *Delivery) position(offset int64) position {
	for _, end := range d.epochEnds {
		if offset <= end.offset {
			return position{offset, end.epoch}
		}
	}
	return at(offset)
}

// pass adds what a delivery covers to the trail. A jump back takes the later epochs off it.
func (c *cursor) pass(ends []position, next int64) {
	for _, end := range ends {
		c.trail = slices.DeleteFunc(c.trail, func(passed position) bool { return passed.epoch >= end.epoch })
		c.trail = append(c.trail[max(len(c.trail)+1-trailEpochs, 0):], position{min(end.offset, next), end.epoch})
		if end.offset >= next {
			return
		}
	}
}

// askEpochs asks the leader about the cursors whose log may have been cut. Once is enough while each fetch names
// the leader's epoch, since a cut begins another. It comes after the fetch, so that no cut falls between the two.
func (f *fetcher) askEpochs(ctx context.Context, cursors []*cursor, response *sarama.FetchResponse) map[kafkaclient.Partition]kafkaclient.EpochEnd {
	questions := map[kafkaclient.Partition]kafkaclient.EpochQuestion{}
	for _, c := range cursors {
		block, epoch := response.GetBlock(c.Topic, c.Number), c.epoch.Load()
		switch {
		case block == nil || block.Err != sarama.ErrNoError && block.Err != sarama.ErrOffsetOutOfRange:
		case epoch < 0 || epoch == f.epoch(c) || f.layout.Epoch(c.Partition) == kafkaclient.NoEpoch:
			f.checked[c] = true
		case !f.checked[c] || f.outdated[c] && moves(block):
			questions[c.Partition] = kafkaclient.EpochQuestion{Epoch: epoch, Current: f.epoch(c)}
		}
	}
	if len(questions) == 0 {
		return nil
	}
	return f.epochs.Ends(ctx, questions)
}

// rewind moves a cursor back if its log has been cut, and reports whether the answer to its fetch is void.
func (f *fetcher) rewind(ctx context.Context, c *cursor, end kafkaclient.EpochEnd) (void bool, err error) {
	from, epoch := c.next.Load(), c.epoch.Load()
	switch {
	case end.Err != nil:
		return true, end.Err
	case end.Epoch == kafkaclient.NoEpoch && c.isAheadOf(f.layout):
		return true, fmt.Errorf("the broker leads in epoch %d, but records of epoch %d have been read; "+
			"it has not heard of an election or, if the cluster was restored, the group's offset needs a reset", f.layout.Epoch(c.Partition), epoch)
	case end.Epoch == kafkaclient.NoEpoch, // it can't tell
		end.Epoch >= epoch && end.Offset >= from:
		f.checked[c] = true
		return false, nil
	case end.Offset >= from:
		if replaced, err := f.holdsOlder(ctx, c); err != nil {
			return true, err
		} else if !replaced {
			f.checked[c] = true
			return false, nil
		}
	}
	// The logs part where the last epoch that they share ends in either. If the leader lacks ours too, the next
	// check goes further back.
	for _, passed := range slices.Backward(c.trail) {
		if 0 <= passed.epoch && passed.epoch <= end.Epoch {
			f.jumpTo(ctx, c, position{min(passed.offset, end.Offset), passed.epoch})
			return true, nil
		}
	}
	firsts, err := f.cluster.Offsets(ctx, f.layout, []kafkaclient.Partition{c.Partition}, sarama.OffsetOldest, sarama.ReadUncommitted)
	if err == nil {
		f.jumpTo(ctx, c, at(firsts[c.Partition]))
	}
	return true, err
}

// isAheadOf reports whether the cursor has read records of a later leader than layout knows.
func (c *cursor) isAheadOf(layout kafkaclient.Layout) bool {
	known := layout.Epoch(c.Partition)
	return known != kafkaclient.NoEpoch && known < c.epoch.Load()
}

// holdsOlder reports whether the log has a batch of an earlier epoch in place of the last record read. That a leader
// lacks our epoch proves no cut: a replica of Kafka learns epochs from batches, and compaction may have left none.
func (f *fetcher) holdsOlder(ctx context.Context, c *cursor) (bool, error) {
	last := c.next.Load() - 1
	request := &sarama.FetchRequest{Version: fetchVersion, MaxBytes: leastWindowBytes, SessionEpoch: -1}
	request.AddBlock(c.Topic, c.Number, last, request.MaxBytes, f.epoch(c))
	var block *sarama.FetchResponseBlock
	err := f.cluster.Ask(ctx, f.leader, kafkaclient.RequestTimeout, func(broker *sarama.Broker) error {
		response, err := broker.Fetch(request)
		if err != nil {
			return err
		}
		if block = response.GetBlock(c.Topic, c.Number); block == nil {
			sleep(ctx, response.ThrottleTime)
			return sarama.ErrThrottlingQuotaExceeded
		}
		return kafkaclient.Refusal(block.Err)
	})
	switch {
	case errors.Is(err, sarama.ErrOffsetOutOfRange): // nothing is left to go back to
		return false, nil
	case err != nil:
		return false, err
	case block.HighWaterMarkOffset <= last:
		return false, sarama.ErrOffsetNotAvailable
	}
	ends := epochEnds(block)
	return len(ends) > 0 && ends[0].epoch < c.epoch.Load(), nil
}
