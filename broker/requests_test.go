package broker_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

// These build requests for partition 0, at the highest version served.

const (
	latest   = -1
	earliest = -2
)

func batch(values ...string) batchtest.Batch { return batchtest.New(time.Now().UnixMilli(), values...) }

// newTopic takes properties as "name=value".
func newTopic(name string, partitions int32, properties ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return topic
}

func (c *conn) tryCreate(topics ...kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
	c.t.Helper()
	return c.ask(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 10_000, Topics: topics}).(*kmsg.CreateTopicsResponse).Topics[0]
}

func (c *conn) create(name string, properties ...string) {
	c.t.Helper()
	expectCode(c.t, "creating "+name, c.tryCreate(newTopic(name, 1, properties...)).ErrorCode, nil)
}

func (c *conn) tryDelete(name string) int16 {
	c.t.Helper()
	req := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 10_000, TopicNames: []string{name}}
	return c.ask(req).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode
}

func (c *conn) describe(name string, autoCreate bool) kmsg.MetadataResponseTopic {
	c.t.Helper()
	req := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: autoCreate, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
	return c.ask(req).(*kmsg.MetadataResponse).Topics[0]
}

func (c *conn) newProducerID() int64 {
	c.t.Helper()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version = 4
	resp := c.ask(req).(*kmsg.InitProducerIDResponse)
	expectCode(c.t, "InitProducerId", resp.ErrorCode, nil)
	return resp.ProducerID
}

func produceRequest(topic string, data []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: data}}},
	}}
}

func produced(resp kmsg.Response) kmsg.ProduceResponseTopicPartition {
	return resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

func (c *conn) tryProduce(topic string, b batchtest.Batch) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return produced(c.ask(produceRequest(topic, b.Bytes())))
}

// produce returns the batch's first offset.
func (c *conn) produce(topic string, b batchtest.Batch) int64 {
	c.t.Helper()
	result := c.tryProduce(topic, b)
	equal(c.t, "the produce's error code", result.ErrorCode, 0)
	return result.BaseOffset
}

func fetchRequest(topic string, offset int64) *kmsg.FetchRequest {
	part := kmsg.NewFetchRequestTopicPartition()
	part.FetchOffset, part.PartitionMaxBytes = offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = 12, []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	return req
}

func fetched(resp kmsg.Response) kmsg.FetchResponseTopicPartition {
	return resp.(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

func (c *conn) fetch(topic string, offset int64) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return fetched(c.ask(fetchRequest(topic, offset)))
}

// decode returns the records as "offset:value" with spaces between, and where a consumer goes on.
// Values are cut to eight bytes.
func (c *conn) decode(part kmsg.FetchResponseTopicPartition) (string, int64) {
	c.t.Helper()
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &part, kgo.DefaultDecompressor(), nil)
	must(c.t, decoded.Err)
	var texts []string
	for _, record := range decoded.Records {
		texts = append(texts, fmt.Sprintf("%d:%.8s", record.Offset, record.Value))
	}
	return strings.Join(texts, " "), next
}

func (c *conn) expectRecords(part kmsg.FetchResponseTopicPartition, want string) {
	c.t.Helper()
	got, _ := c.decode(part)
	equal(c.t, "what was fetched", got, want)
}

// expectLog reads the whole partition.
func (c *conn) expectLog(topic, want string) {
	c.t.Helper()
	var texts []string
	for offset, end := c.lookUp(topic, earliest).Offset, c.lookUp(topic, latest).Offset; offset < end; {
		text, next := c.decode(c.fetch(topic, offset))
		if next <= offset {
			c.t.Fatalf("a consumer is stuck at offset %d, before the end at %d", offset, end)
		}
		texts, offset = append(texts, strings.Fields(text)...), next
	}
	equal(c.t, "the log", strings.Join(texts, " "), want)
}

func listOffsetsRequest(topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}
}

func listed(resp kmsg.Response) kmsg.ListOffsetsResponseTopicPartition {
	return resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

func (c *conn) lookUp(topic string, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	found := listed(c.ask(listOffsetsRequest(topic, timestamp)))
	equal(c.t, "the lookup's error code", found.ErrorCode, 0)
	return found
}

// padded makes a value long, and leaves its first eight bytes readable.
func padded(label string, bytes int) string { return label + strings.Repeat(".", bytes-len(label)) }
