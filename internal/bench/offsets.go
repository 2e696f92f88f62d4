package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	offsetBands = 5
	readsInBand = 200
)

// benchOffsets times single fetches all over a long partition, from a broker that has just started. The page cache
// favours the newest files, so each batch is fetched once when none is cached, and at once again.
func benchOffsets(ctx context.Context, r *rig, out *report) error {
	sources := [...]string{"from the disk", "from the page cache"}
	var millis [len(sources)][offsetBands]series
	err := r.withStore(ctx, millrace, r.storedGB, func(ctx context.Context, topic *feed) error {
		if _, err := topic.timeRestarts(ctx, 1); err != nil {
			return err
		}
		random, width := rand.New(rand.NewPCG(1, 2)), topic.ends[0]/offsetBands
		return topic.withClient(func(client *kgo.Client) error {
			for i := range offsetBands * readsInBand {
				band := i % offsetBands
				offset := int64(band)*width + random.Int64N(width)
				if err := uncache(topic.servers.(*cluster).dir); err != nil {
					return err
				}
				for source := range sources {
					start := time.Now()
					if err := topic.fetchAt(ctx, client, offset); err != nil {
						return err
					}
					millis[source][band] = append(millis[source][band], time.Since(start).Seconds()*1000)
				}
			}
			return nil
		}, kgo.MaxVersions(kversion.V2_8_0())) // whose fetches name their topic
	})
	if err != nil {
		return err
	}
	head := []string{"p50, ms, in fifth"}
	for band := range offsetBands {
		head = append(head, fmt.Sprint(band+1))
	}
	var rows [][]string
	var targets []target
	for source, name := range sources {
		var medians series
		row := []string{name}
		for _, times := range millis[source] {
			medians, row = append(medians, times.median()), append(row, hundredths(times.median()))
		}
		rows = append(rows, row)
		targets = append(targets, atMost(name+": the slowest fifth's p50 ÷ the fastest's", slices.Max(medians)/slices.Min(medians), flat))
	}
	out.paragraph("One batch from a random offset, %d times in each fifth of a partition, after a restart with %g GB stored.", readsInBand, r.storedGB)
	out.table(head, rows...)
	out.targets(targets...)
	return nil
}

// fetchAt fails unless the first partition answers with the batch that holds the offset.
func (f *feed) fetchAt(ctx context.Context, client *kgo.Client, offset int64) error {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.Partitions = f.topic, []kmsg.FetchRequestTopicPartition{partition}
	request := kmsg.NewPtrFetchRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	answer := response.Topics[0].Partitions[0]
	var batch kmsg.RecordBatch
	if err := errors.Join(kerr.ErrorForCode(answer.ErrorCode), batch.ReadFrom(answer.RecordBatches)); err != nil {
		return fmt.Errorf("fetch offset %d: %w", offset, err)
	}
	if last := batch.FirstOffset + int64(batch.LastOffsetDelta); offset < batch.FirstOffset || offset > last {
		return fmt.Errorf("a fetch of offset %d gave %d to %d", offset, batch.FirstOffset, last)
	}
	return nil
}
