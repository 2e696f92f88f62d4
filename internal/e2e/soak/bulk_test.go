//go:build linux && soak

package soak

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	bulkPartitions = 3 * copies // so that each broker leads several
	bulkBatchBytes = 900_000
	// mappedBytes are more than a broker's largest pooled buffer. A batch of that size is refused, and takes no disk.
	mappedBytes = 33 * mebibyte
	// bulkPause outlasts the topic's retention by far, so that most samples of the disk find it empty.
	bulkPause = 8 * time.Second
)

// bulk sends one broker large requests. Its counts are for reading once it has stopped.
type bulk struct {
	addr            string
	stored, refused int // batches
}

// run offers a batch to every partition in one request, and the broker takes those that it leads. The oversized follows.
func (b *bulk) run(ctx context.Context, random *rand.Rand) error {
	client, err := faultrig.NewFranz([]string{b.addr}, kgo.MaxVersions(kversion.V3_0_0()), kgo.ProduceRequestTimeout(sessionTimeout))
	if err != nil {
		return err
	}
	defer client.Close()
	send := func(batch []byte, indexes ...int) (led int) {
		topic := kmsg.ProduceRequestTopic{Topic: bulkTopic}
		for _, index := range indexes {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(index), Records: batch})
		}
		resp, err := (&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{topic}}).RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil {
			return 0 // faults cause that, and the audit demands some success
		}
		for _, p := range resp.Topics[0].Partitions {
			switch p.ErrorCode {
			case 0:
				b.stored, led = b.stored+1, int(p.Partition)
			case kerr.MessageTooLarge.Code:
				b.refused++
			}
		}
		return led
	}
	large, oversized := batchOf(bulkBatchBytes), batchOf(mappedBytes)
	for faultrig.Pause(ctx, bulkPause) {
		led := send(large, random.Perm(bulkPartitions)...)
		send(oversized, led)
	}
	return nil
}

// batchOf returns a batch of one record, for a topic that sets its own timestamps.
func batchOf(valueBytes int) []byte {
	record := kmsg.Record{Value: make([]byte, valueBytes)}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of 0 takes one byte
	batch := (&kmsg.RecordBatch{Magic: 2, NumRecords: 1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: record.AppendTo(nil)}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
