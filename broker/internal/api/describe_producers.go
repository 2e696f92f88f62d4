package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxDescribedProducers is the limit for one reply, which then takes about 40 MiB.
const maxDescribedProducers = 1_000_000

// describeProducers lists the producers that the leaders of partitions remember, with their open transactions.
func (s *session) describeProducers(req *kmsg.DescribeProducersRequest) kmsg.Response {
	resp, room := kmsg.NewPtrDescribeProducersResponse(), maxDescribedProducers
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			out := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			all, err := s.producersOf(t.Topic, index, room)
			out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
			for _, p := range all {
				out.ActiveProducers = append(out.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.FirstOffset,
				})
			}
			topic.Partitions, room = append(topic.Partitions, out), room-len(all)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *session) producersOf(topic string, index int32, room int) ([]partition.Producer, error) {
	if room <= 0 {
		return nil, refusal.New(kerr.PolicyViolation, "the reply already lists %d producers; ask about fewer partitions", maxDescribedProducers)
	}
	source, err := s.replicaFor(toRead, topic, index)
	if err != nil {
		return nil, err
	}
	return source.Producers()
}
