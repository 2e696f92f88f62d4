package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// oneBatch is the size to ask for to get a single batch: a broker sends an answer's first whole, whatever its size.
const oneBatch = 1

var errShortBatch = errors.New("it ends before its records do")

// blamesAnswer reports whether a fetch failed for what the answer held. Sarama's error can't tell: a cut gzip
// stream gives the same one as a cut connection. So we see whether the broker answers something else.
func (f *fetcher) blamesAnswer(ctx context.Context, topic string, err error) bool {
	if errors.As(err, new(sarama.KError)) || kafkaclient.Lasting(err) {
		return false
	}
	_, err = f.cluster.LayoutAt(ctx, f.leader, topic)
	return err == nil
}

// narrow asks again in smaller parts, since Sarama drops a whole answer for one batch that it can't decode.
// The other partitions, and the batches before that one, are delivered on the way.
func (f *fetcher) narrow(ctx context.Context, cursors []*cursor, bytes int, err error) {
	switch half := len(cursors) / 2; {
	case half > 0:
		f.fetch(ctx, cursors[:half], bytes, 0)
		f.fetch(ctx, cursors[half:], bytes, 0)
	case bytes > oneBatch:
		f.fetch(ctx, cursors, max(bytes/8, oneBatch), 0)
	default:
		f.stopAtBatch(cursors[0], err)
	}
}

// stopAtBatch never skips the batch: another replica may have it intact.
func (f *fetcher) stopAtBatch(c *cursor, err error) {
	f.suspects[c] = true
	f.fail(c, fmt.Errorf("%v: cannot read the batch at offset %d: %w", c.Partition, c.next.Load(), err))
}

// trySuspects asks for the next batch of each suspect alone, and returns the other cursors.
func (f *fetcher) trySuspects(ctx context.Context, cursors []*cursor) (others []*cursor) {
	for _, c := range cursors {
		if f.suspects[c] {
			delete(f.suspects, c)
			f.fetch(ctx, []*cursor{c}, oneBatch, 0)
		} else {
			others = append(others, c)
		}
	}
	return others
}

// isCutOff is true also of a whole batch whose records are malformed, which Sarama takes for a full answer's end.
func isCutOff(block *sarama.FetchResponseBlock) bool {
	return block.Partial || slices.ContainsFunc(block.RecordsSet, func(set *sarama.Records) bool {
		return set.RecordBatch != nil && set.RecordBatch.PartialTrailingRecord || set.MsgSet != nil && set.MsgSet.PartialTrailingMessage
	})
}
