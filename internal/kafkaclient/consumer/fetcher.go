package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	fetchVersion = 10
	fetchWait    = 500 * time.Millisecond
	// boundedFetchWait is short, since all that a bounded consumer wants is there already.
	boundedFetchWait = 20 * time.Millisecond
)

// fetcher reads the partitions that one broker leads. It asks for more only when the user has taken all of the
// last answer.
type fetcher struct {
	consumer *Consumer
	cluster  *kafkaclient.Cluster
	layout   kafkaclient.Layout
	leader   string
	cursors  []*cursor
	stale    chan<- struct{}
	failed   map[*cursor]failure // those rest for a while, and the others go on
	suspects map[*cursor]bool    // their next batch may be damaged, so they are fetched alone
	outdated map[*cursor]bool    // the leader knows a later epoch than layout does
	checked  map[*cursor]bool    // the leader has what they have read
	epochs   kafkaclient.EpochAsker
	window   window
}

type failure struct {
	err error
	at  time.Time
}

func (f *fetcher) run(ctx context.Context) {
	defer f.cluster.Close()
	defer f.epochs.Close()
	wait := fetchWait
	if f.consumer.config.Bounded {
		wait = boundedFetchWait
	}
	for ctx.Err() == nil {
		f.epochs.Expire()
		f.locate(ctx, sarama.OffsetOldest)
		f.locate(ctx, sarama.OffsetNewest)
		due := f.due(func(next int64) bool { return next >= 0 })
		if together := f.trySuspects(ctx, due); len(together) > 0 {
			f.fetch(ctx, together, f.window.bytes, wait)
		}
		_ = f.consumer.troubles.note(ctx, fetchingFrom+f.leader, f.trouble())
		if len(due) == 0 {
			sleep(ctx, retryPause)
		}
	}
}

func (f *fetcher) due(at func(next int64) bool) []*cursor {
	return slices.DeleteFunc(slices.Clone(f.cursors), func(c *cursor) bool {
		return !at(c.next.Load()) || c.exhausted() || time.Since(f.failed[c].at) < retryPause
	})
}

func (f *fetcher) fail(c *cursor, err error) {
	f.failed[c] = failure{err, time.Now()}
	signal(f.stale)
}

func (f *fetcher) trouble() error {
	for _, failure := range f.failed {
		return failure.err
	}
	return nil
}

// locate finds the offset of the cursors that stand at sarama.OffsetOldest or OffsetNewest.
func (f *fetcher) locate(ctx context.Context, where int64) {
	cursors := f.due(func(next int64) bool { return next == where })
	if len(cursors) == 0 {
		return
	}
	var partitions []kafkaclient.Partition
	for _, c := range cursors {
		partitions = append(partitions, c.Partition)
	}
	offsets, err := f.cluster.Offsets(ctx, f.layout, partitions, where, f.consumer.config.Isolation)
	for _, c := range cursors {
		if offset, found := offsets[c.Partition]; found {
			f.deliver(ctx, c, &Delivery{Next: offset})
		} else {
			f.fail(c, err)
		}
	}
}

func (f *fetcher) fetch(ctx context.Context, cursors []*cursor, bytes int, wait time.Duration) {
	var response *sarama.FetchResponse
	began := time.Now()
	err := f.cluster.Ask(ctx, f.leader, kafkaclient.RequestTimeout, func(broker *sarama.Broker) (err error) {
		if response, err = broker.Fetch(f.request(cursors, bytes, wait)); err != nil {
			return err
		}
		return kafkaclient.Refusal(sarama.KError(response.ErrorCode))
	})
	if err != nil && time.Since(began) < kafkaclient.RequestTimeout && f.blamesAnswer(ctx, cursors[0].Topic, err) {
		f.narrow(ctx, cursors, bytes, err)
		return
	}
	// Sarama would wait out a throttle within the next call, whose time limit would then cut the connection.
	if err == nil && response.ThrottleTime > 0 && !sleep(ctx, response.ThrottleTime) {
		return
	}
	var replaced map[*cursor]bool
	if err == nil && f.consumer.config.Exact {
		replaced, err = f.findReplaced(ctx, cursors, response)
	}
	if err != nil {
		for _, c := range cursors {
			f.fail(c, err)
		}
		return
	}
	f.window.adapt(weigh(response))
	ends := f.askEpochs(ctx, cursors, response)
	for _, c := range cursors {
		if replaced[c] {
			f.fail(c, fmt.Errorf("%v: %w", c.Partition, sarama.ErrUnknownTopicOrPartition))
			continue
		}
		// A broker that throttles us answers for no partition.
		if block := response.GetBlock(c.Topic, c.Number); block != nil {
			switch err := f.take(ctx, c, block, ends); {
			case errors.Is(err, errShortBatch) && len(cursors) == 1:
				f.stopAtBatch(c, err)
			case errors.Is(err, errShortBatch): // the others may have filled the answer
				f.suspects[c] = true
			case err != nil:
				f.fail(c, fmt.Errorf("%v: %w", c.Partition, err))
			}
		}
	}
}

// moves reports whether an answer would move its cursor.
func moves(block *sarama.FetchResponseBlock) bool {
	return len(block.RecordsSet) > 0 || errors.Is(block.Err, sarama.ErrOffsetOutOfRange)
}

// findReplaced returns the cursors that an answer would move, and whose topic is gone. A fetch names a topic
// without its id, so the answer may be of the next topic of that name.
func (f *fetcher) findReplaced(ctx context.Context, cursors []*cursor, response *sarama.FetchResponse) (map[*cursor]bool, error) {
	var moving []*cursor
	var topics []string
	for _, c := range cursors {
		if block := response.GetBlock(c.Topic, c.Number); block != nil && moves(block) {
			moving, topics = append(moving, c), append(topics, c.Topic)
		}
	}
	if len(moving) == 0 {
		return nil, nil
	}
	slices.Sort(topics)
	now, err := f.cluster.LayoutAt(ctx, f.leader, slices.Compact(topics)...)
	replaced := map[*cursor]bool{}
	for _, c := range moving {
		replaced[c] = streamOf(now, c.Partition) != c.stream
	}
	return replaced, err
}

// request lists the partitions in Sarama's map, whose random order gives each its turn at a full answer.
func (f *fetcher) request(cursors []*cursor, bytes int, wait time.Duration) *sarama.FetchRequest {
	request := &sarama.FetchRequest{
		Version: fetchVersion, MaxWaitTime: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: int32(bytes),
		Isolation: f.consumer.config.Isolation, SessionEpoch: -1,
	}
	for _, c := range cursors {
		request.AddBlock(c.Topic, c.Number, c.next.Load(), request.MaxBytes, f.epoch(c))
	}
	return request
}

// epoch makes a broker that is behind the metadata refuse a fetch, which it might answer from an outdated log.
// One that is ahead of it is believed, so that a lookup from a lagging broker can't hold the partition up.
func (f *fetcher) epoch(c *cursor) int32 {
	if f.outdated[c] {
		return kafkaclient.NoEpoch
	}
	return f.layout.Epoch(c.Partition)
}

func (f *fetcher) take(ctx context.Context, c *cursor, block *sarama.FetchResponseBlock, ends map[kafkaclient.Partition]kafkaclient.EpochEnd) error {
	if end, asked := ends[c.Partition]; asked {
		if void, err := f.rewind(ctx, c, end); void {
			return err
		}
	}
	if errors.Is(block.Err, sarama.ErrOffsetOutOfRange) {
		return f.jump(ctx, c)
	}
	if errors.Is(block.Err, sarama.ErrFencedLeaderEpoch) {
		f.outdated[c], f.checked[c] = true, false
	}
	if block.Err != sarama.ErrNoError {
		return block.Err
	}
	delete(f.failed, c)
	from := c.next.Load()
	if records, next := unpack(block, from, c.end, f.consumer.config.Isolation); next > from {
		f.deliver(ctx, c, &Delivery{Records: records, Next: next, epochEnds: epochEnds(block)})
	} else if from < c.end && isCutOff(block) {
		return errShortBatch
	}
	if !c.verified.Swap(true) {
		signal(f.consumer.progress)
	}
	return nil
}

// jump moves a cursor that is outside the log to the log's start. That is right for one past the end too: no epoch
// has told where the log was cut, and any later place might skip what was written since.
func (f *fetcher) jump(ctx context.Context, c *cursor) error {
	only := []kafkaclient.Partition{c.Partition}
	firsts, firstErr := f.cluster.Offsets(ctx, f.layout, only, sarama.OffsetOldest, sarama.ReadUncommitted)
	ends, endErr := f.cluster.Offsets(ctx, f.layout, only, sarama.OffsetNewest, sarama.ReadUncommitted)
	if err := errors.Join(firstErr, endErr); err != nil {
		return err
	}
	from, first := c.next.Load(), firsts[c.Partition]
	if first <= from && from <= ends[c.Partition] {
		return sarama.ErrOffsetOutOfRange // it is in range again
	}
	f.jumpTo(ctx, c, at(first))
	return nil
}

func (f *fetcher) jumpTo(ctx context.Context, c *cursor, to position) {
	c.floor.Store(0)
	f.deliver(ctx, c, &Delivery{Next: to.offset, Jump: &Jump{c.next.Load(), to.offset}, epochEnds: []position{to}})
}

// deliver moves the cursor if, and only if, the user takes d.
func (f *fetcher) deliver(ctx context.Context, c *cursor, d *Delivery) {
	delete(f.failed, c)
	d.Partition, d.Stream, d.cursor, d.progress = c.Partition, c.stream, c, f.consumer.progress
	d.From = c.next.Swap(d.Next) // first, since Done may be called at once
	epoch := c.epoch.Swap(d.position(d.Next).epoch)
	select {
	case f.consumer.deliveries <- d:
		c.pass(d.epochEnds, d.Next)
	case <-ctx.Done():
		c.next.Store(d.From)
		c.epoch.Store(epoch)
	}
}
