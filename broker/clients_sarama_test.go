package broker_test

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/interop/matrix"
)

// saramaClient is a matrix.Client.
type saramaClient struct{ version sarama.KafkaVersion }

func (s saramaClient) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = s.version
	return config
}

func (s saramaClient) Create(_ context.Context, addr, topic string, partitions, replicas int) error {
	admin, err := sarama.NewClusterAdmin([]string{addr}, s.config())
	if err != nil {
		return err
	}
	defer admin.Close()
	return admin.CreateTopic(topic, &sarama.TopicDetail{
		NumPartitions: int32(partitions), ReplicationFactor: int16(replicas),
		ConfigEntries: map[string]*string{"retention.ms": new(matrix.Retention)},
	}, false)
}

func (s saramaClient) Describe(_ context.Context, addr, topic string) (lines []string, err error) {
	admin, err := sarama.NewClusterAdmin([]string{addr}, s.config())
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	topics, err := admin.DescribeTopics([]string{topic})
	if err != nil {
		return nil, err
	}
	for _, p := range topics[0].Partitions {
		lines = append(lines, matrix.PartitionLine(p.ID, p.Leader, p.Replicas, p.Isr))
	}
	resource := sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"retention.ms"}}
	results, err := admin.DescribeConfigs([]*sarama.ConfigResource{&resource}, sarama.DescribeConfigsOptions{})
	if err != nil {
		return nil, err
	}
	for _, entry := range results[0].Configs {
		lines = append(lines, entry.Name+"="+entry.Value)
	}
	return lines, nil
}

func (s saramaClient) Produce(_ context.Context, addr, topic, codec string, records []matrix.Record) error {
	config := s.config()
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer([]string{addr}, config)
	if err != nil {
		return err
	}
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		messages = append(messages, &sarama.ProducerMessage{
			Topic: topic, Key: sarama.StringEncoder(r.Key), Value: sarama.StringEncoder(r.Value),
			Headers: []sarama.RecordHeader{{Key: []byte("codec"), Value: []byte(codec)}},
		})
	}
	return errors.Join(producer.SendMessages(messages), producer.Close())
}

func (s saramaClient) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	config := s.config()
	consumer := &config.Consumer
	consumer.Offsets.Initial, consumer.Group.Session.Timeout = sarama.OffsetOldest, matrix.SessionTimeout
	consumer.Group.Heartbeat.Interval, consumer.Offsets.AutoCommit.Interval, consumer.MaxWaitTime = matrix.Tick, matrix.Tick, matrix.Tick
	if as.Cooperative {
		consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	group, err := sarama.NewConsumerGroup([]string{as.Addr}, as.Group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = group.Consume(ctx, []string{as.Topic}, saramaHandler(deliver))
	}
	return errors.Join(err, group.Close())
}

type saramaHandler func(matrix.Delivery)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		deliver(delivery(m.Partition, m.Offset, m.Key, m.Value))
		session.MarkMessage(m, "")
	}
	return nil
}
