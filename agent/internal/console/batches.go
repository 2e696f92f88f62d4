package console

import (
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/consumer"
)

// batch is a stored batch, and what its transaction has come to.
type batch struct {
	*sarama.RecordBatch
	aborted, unstable bool
}

func (b *batch) end() int64 { return b.LastOffset() + 1 }

// lastBatch returns the last that begins before an offset, or nil. A fetch only looks forward, and compaction
// leaves gaps of any length, so this steps back ever further until it finds a batch, and then bisects.
func lastBatch(start, before int64, first func(from, to int64) (*batch, error)) (last *batch, err error) {
	for step := int64(1); last == nil && before > start; step *= 2 {
		from := max(start, before-step)
		if last, err = first(from, before); err != nil {
			return nil, err
		} else if last == nil {
			before = from
		}
	}
	for last != nil && last.end() < before {
		from := last.end() + (before-last.end())/2
		switch later, err := first(from, before); {
		case err != nil:
			return nil, err
		case later == nil:
			before = from
		default:
			last = later
		}
	}
	return last, nil
}

// firstBatch returns the first that reaches into the offsets from one up to another, or nil.
func (l *partitionLog) firstBatch(from, to int64) (*batch, error) {
	// Only a read_committed fetch tells of aborted transactions, and only the other goes past the stable offset.
	isolation := sarama.ReadCommitted
	if from >= l.stable {
		isolation = sarama.ReadUncommitted
	}
	block, err := l.fetch(from, isolation)
	switch {
	case err != nil:
		return nil, err
	case len(block.RecordsSet) == 0 && consumer.AfterEmptyBatches(block) >= to:
		return nil, nil
	case len(block.RecordsSet) == 0 && consumer.AfterEmptyBatches(block) > from:
		return l.firstBatch(consumer.AfterEmptyBatches(block), to)
	case len(block.RecordsSet) == 0: // to call this a gap might be a lie
		return nil, fmt.Errorf("the broker sent nothing from offset %d of %v; it may be short of memory for replies", from, l.Partition)
	}
	b := &batch{RecordBatch: block.RecordsSet[0].RecordBatch}
	if b.RecordBatch == nil || b.PartialTrailingRecord || b.end() <= from {
		return nil, errors.New("the broker's answer does not begin with a whole batch of that offset")
	}
	for _, record := range b.Records {
		l.readBytes += len(record.Key) + len(record.Value)
	}
	if b.FirstOffset >= to {
		return nil, nil
	}
	b.unstable = b.FirstOffset >= l.stable
	b.aborted = b.IsTransactional && slices.ContainsFunc(block.AbortedTransactions, func(t *sarama.AbortedTransaction) bool {
		return t.ProducerID == b.ProducerID && t.FirstOffset <= b.LastOffset()
	})
	return b, nil
}

func (l *partitionLog) fetch(from int64, isolation sarama.IsolationLevel) (block *sarama.FetchResponseBlock, err error) {
	leader, err := l.layout.Leader(l.Partition)
	if err != nil {
		return nil, err
	}
	// A broker always sends the first batch, however few bytes are asked for.
	request := &sarama.FetchRequest{Version: 10, MaxWaitTime: 1000, MinBytes: 1, MaxBytes: 1, Isolation: isolation, SessionEpoch: -1}
	request.AddBlock(l.Topic, l.Number, from, 1, -1)
	err = l.cluster.Ask(l.ctx, leader, askTimeout, func(broker *sarama.Broker) error {
		response, err := broker.Fetch(request)
		if err != nil {
			return err
		}
		if block = response.GetBlock(l.Topic, l.Number); block == nil {
			return sarama.ErrIncompleteResponse
		}
		return kafkaclient.Refusal(block.Err)
	})
	return block, err
}

func (b *batch) between(from, to int64) []*sarama.Record {
	return slices.DeleteFunc(b.Records, func(r *sarama.Record) bool {
		return b.FirstOffset+r.OffsetDelta < from || b.FirstOffset+r.OffsetDelta >= to
	})
}
