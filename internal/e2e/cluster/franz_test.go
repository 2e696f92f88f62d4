//go:build linux

package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// startFranzProducer starts a producer that is idempotent, has five requests in flight and never gives
// up, all by default. It is told not to cover for a broker that has lost its sequence.
func (w *workload) startFranzProducer() {
	client, err := faultrig.NewFranz(w.addrs,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProduceRequestTimeout(clientTimeout-time.Second), kgo.StopProducerOnDataLossDetected())
	must(w.t, err)
	w.t.Cleanup(client.Close)
	w.clients.Go(func() {
		w.feed(franzProducer, func(p partition, r record) {
			client.Produce(w.ctx, &kgo.Record{Topic: p.topic, Partition: p.index, Value: []byte(r.String())}, func(sent *kgo.Record, err error) {
				if err != nil {
					w.complainUnlessDone(franzProducer, p, err)
				} else {
					w.noteAck(p, r, sent.Offset)
				}
			})
		})
	})
}

func newFranzConsumer(addrs []string, partitions []partition, options ...kgo.Opt) (*kgo.Client, error) {
	starts := map[string]map[int32]kgo.Offset{}
	for _, p := range partitions {
		if starts[p.topic] == nil {
			starts[p.topic] = map[int32]kgo.Offset{}
		}
		starts[p.topic][p.index] = kgo.NewOffset().At(0)
	}
	return faultrig.NewFranz(addrs, append(options, kgo.ConsumePartitions(starts), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxWait(fetchWait))...)
}

func (w *workload) startFranzConsumer() { w.consumeWithFranz(w.ctx, franzConsumer, w.partitions...) }

// consumeWithFranz starts a consumer that reads from the beginning, while ctx lasts.
func (w *workload) consumeWithFranz(ctx context.Context, name string, partitions ...partition) {
	client, err := newFranzConsumer(w.addrs, partitions)
	must(w.t, err)
	w.consume(ctx, name, client, func(r *kgo.Record) { w.noteRead(partition{r.Topic, r.Partition}, name, r.Value, r.Offset) })
}

func (w *workload) consume(ctx context.Context, name string, client *kgo.Client, note func(*kgo.Record)) {
	w.clients.Go(func() {
		defer client.Close()
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			fetches.EachRecord(note)
			fetches.EachError(func(topic string, index int32, err error) {
				_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
				if code, refused := errors.AsType[*kerr.Error](err); truncated || refused && !code.Retriable {
					w.complainUnlessDone(name, partition{topic, index}, err)
				}
			})
		}
	})
}

// watchLatest keeps asking one broker where the partitions end that it believes it leads.
func (w *workload) watchLatest(addr string) {
	client, err := faultrig.NewFranz([]string{addr})
	if err != nil {
		w.t.Error(err)
		return
	}
	defer client.Close()
	for broker := client.SeedBrokers()[0]; faultrig.Pause(w.ctx, pace); {
		if metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(w.ctx, broker); err == nil {
			w.askLatest(broker, metadata)
		}
	}
}

// askLatest asks about every partition, since a broker that is not its leader must refuse.
func (w *workload) askLatest(broker *kgo.Broker, metadata *kmsg.MetadataResponse) {
	request, epochs := kmsg.NewPtrListOffsetsRequest(), map[partition]int32{}
	for _, t := range metadata.Topics {
		if t.IsInternal || *t.Topic == movedTopic {
			continue
		}
		topic := kmsg.ListOffsetsRequestTopic{Topic: *t.Topic}
		for _, p := range t.Partitions {
			epochs[partition{*t.Topic, p.Partition}] = p.LeaderEpoch
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.Partition, CurrentLeaderEpoch: p.LeaderEpoch, Timestamp: -1})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(w.ctx, broker)
	if err != nil {
		return
	}
	for _, t := range response.Topics {
		for _, answer := range t.Partitions {
			if p := (partition{t.Topic, answer.Partition}); answer.ErrorCode == 0 {
				w.noteLatest(p, epochs[p], answer.Offset)
			}
		}
	}
}
