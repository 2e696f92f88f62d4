package broker_test

import (
	"context"
	"errors"

	"github.com/segmentio/kafka-go"

	"github.com/millrace/millrace/internal/interop/matrix"
)

// segmentioClient is segmentio/kafka-go as a matrix.Client. Each call has a transport of its own, since
// the default one keeps its goroutines for ever.
type segmentioClient struct{}

func (segmentioClient) Create(ctx context.Context, addr, topic string, partitions, replicas int) error {
	transport := new(kafka.Transport)
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(addr), Transport: transport}
	resp, err := client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: topic, NumPartitions: partitions, ReplicationFactor: replicas,
		ConfigEntries: []kafka.ConfigEntry{{ConfigName: "retention.ms", ConfigValue: matrix.Retention}},
	}}})
	if err != nil {
		return err
	}
	return resp.Errors[topic]
}

func (segmentioClient) Describe(ctx context.Context, addr, topic string) (lines []string, err error) {
	transport := new(kafka.Transport)
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(addr), Transport: transport}
	metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	if err != nil {
		return nil, err
	}
	for _, p := range metadata.Topics[0].Partitions {
		lines = append(lines, matrix.PartitionLine(p.ID, p.Leader.ID, segmentioIDs(p.Replicas), segmentioIDs(p.Isr)))
	}
	configs, err := client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"retention.ms"}},
	}})
	if err != nil {
		return nil, err
	}
	for _, entry := range configs.Resources[0].ConfigEntries {
		lines = append(lines, entry.ConfigName+"="+entry.ConfigValue)
	}
	return lines, nil
}

func segmentioIDs(brokers []kafka.Broker) (ids []int) {
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return ids
}

func (segmentioClient) Produce(ctx context.Context, addr, topic, codec string, records []matrix.Record) error {
	transport := new(kafka.Transport)
	defer transport.CloseIdleConnections()
	writer := kafka.Writer{
		Addr: kafka.TCP(addr), Transport: transport, Topic: topic,
		Balancer: new(kafka.Hash), RequiredAcks: kafka.RequireAll, BatchTimeout: matrix.Tick / 10,
	}
	if err := writer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	var messages []kafka.Message
	for _, r := range records {
		messages = append(messages, kafka.Message{Key: []byte(r.Key), Value: []byte(r.Value), Headers: []kafka.Header{{Key: "codec", Value: []byte(codec)}}})
	}
	return errors.Join(writer.WriteMessages(ctx, messages...), writer.Close())
}

func (segmentioClient) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{as.Addr}, Topic: as.Topic, GroupID: as.Group, SessionTimeout: matrix.SessionTimeout,
		HeartbeatInterval: matrix.Tick, CommitInterval: matrix.Tick, MaxWait: matrix.Tick, JoinGroupBackoff: matrix.Tick,
	})
	for {
		m, err := reader.ReadMessage(ctx)
		if ctx.Err() != nil {
			return reader.Close()
		} else if err != nil {
			return errors.Join(err, reader.Close())
		}
		deliver(delivery(int32(m.Partition), m.Offset, m.Key, m.Value))
	}
}
