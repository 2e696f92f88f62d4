//go:build linux

package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const fetchBytes = 4 << 20

// client sends single requests about partition 0, and never retries. So a test knows exactly what a
// broker had answered when it died.
type client struct{ *sarama.Broker }

type record struct {
	offset     int64
	key, value string
}

// withClient runs work on a new connection.
func withClient(ctx context.Context, addr string, work func(client) error) error {
	c := client{sarama.NewBroker(addr)}
	if err := c.Open(kafkaclient.Access{}.Config(ctx)); err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

func refusal(code sarama.KError) error {
	if errors.Is(code, sarama.ErrNoError) {
		return nil
	}
	return code
}

// fetch returns some records from an offset on, and none at the end of the topic.
func (c client) fetch(topic string, from int64, wait time.Duration) ([]record, error) {
	request := &sarama.FetchRequest{Version: 4, MinBytes: 1, MaxBytes: fetchBytes, MaxWaitTime: int32(wait.Milliseconds())}
	request.AddBlock(topic, 0, from, fetchBytes, -1)
	response, err := c.Fetch(request)
	if err != nil {
		return nil, err
	}
	partition := response.GetBlock(topic, 0)
	if partition == nil {
		return nil, sarama.ErrIncompleteResponse
	}
	var records []record
	for _, set := range partition.RecordsSet {
		for _, r := range set.RecordBatch.Records {
			if offset := set.RecordBatch.FirstOffset + r.OffsetDelta; offset >= from {
				records = append(records, record{offset, string(r.Key), string(r.Value)})
			}
		}
	}
	return records, refusal(partition.Err)
}

// readToEnd visits the records from an offset on.
func (c client) readToEnd(topic string, from int64, visit func(record)) error {
	for {
		records, err := c.fetch(topic, from, 0)
		if len(records) == 0 {
			return err
		}
		for _, r := range records {
			visit(r)
			from = r.offset + 1
		}
	}
}

// produce sends a batch with acks=all, and returns its first offset.
func (c client) produce(topic string, batch *sarama.RecordBatch) (int64, error) {
	request := &sarama.ProduceRequest{Version: 7, RequiredAcks: sarama.WaitForAll, Timeout: int32(kafkaclient.RequestTimeout.Milliseconds())}
	request.AddBatch(topic, 0, batch)
	response, err := c.Produce(request)
	if err != nil {
		return 0, err
	}
	partition := response.GetBlock(topic, 0)
	if partition == nil {
		return 0, sarama.ErrIncompleteResponse
	}
	return partition.Offset, refusal(partition.Err)
}

// ensureTopic creates a topic, unless it is there.
func (c client) ensureTopic(topic, segmentBytes string) error {
	detail := &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: map[string]*string{"segment.bytes": &segmentBytes}}
	response, err := c.CreateTopics(&sarama.CreateTopicsRequest{
		Version: 2, Timeout: kafkaclient.RequestTimeout, TopicDetails: map[string]*sarama.TopicDetail{topic: detail},
	})
	if err != nil || errors.Is(response.TopicErrors[topic].Err, sarama.ErrTopicAlreadyExists) {
		return err
	}
	return refusal(response.TopicErrors[topic].Err)
}

func (c client) newProducerID() (int64, error) {
	response, err := c.InitProducerID(&sarama.InitProducerIDRequest{})
	if err != nil {
		return 0, err
	}
	return response.ProducerID, refusal(response.Err)
}

// follower feeds a shipper's topic to a checker, through any restarts of the broker.
type follower struct {
	t     *testing.T
	addr  string
	next  int64
	lines *checker
}

// highest reads what is new, if the broker and the topic are there, and returns the highest line
// number so far.
func (f *follower) highest() int {
	_ = withClient(f.t.Context(), f.addr, func(c client) error {
		return c.readToEnd(logsTopic, f.next, func(r record) {
			f.lines.add(r.value)
			f.next = r.offset + 1
		})
	})
	return f.lines.highest
}
