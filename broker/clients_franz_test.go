package broker_test

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/interop/matrix"
)

// franzClient is a matrix.Client.
type franzClient struct{}

func (franzClient) Create(ctx context.Context, addr, name string, partitions, replicas int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return err
	}
	defer client.Close()
	topic := newTopic(name, int32(partitions), "retention.ms="+matrix.Retention)
	topic.ReplicationFactor = int16(replicas)
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func (franzClient) Describe(ctx context.Context, addr, topic string) (lines []string, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, p := range metadata.Topics[0].Partitions {
		lines = append(lines, matrix.PartitionLine(p.Partition, p.Leader, p.Replicas, p.ISR))
	}
	configs, err := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"retention.ms"}},
	}}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, entry := range configs.Resources[0].Configs {
		lines = append(lines, entry.Name+"="+*entry.Value)
	}
	return lines, nil
}

func (franzClient) Produce(ctx context.Context, addr, topic, codec string, records []matrix.Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(topic), matrix.FranzCodec(codec))
	if err != nil {
		return err
	}
	defer client.Close()
	var sent []*kgo.Record
	for _, r := range records {
		sent = append(sent, &kgo.Record{Key: []byte(r.Key), Value: []byte(r.Value), Headers: []kgo.RecordHeader{{Key: "codec", Value: []byte(codec)}}})
	}
	return client.ProduceSync(ctx, sent...).FirstErr()
}

func (franzClient) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	balancer := kgo.RangeBalancer()
	if as.Cooperative {
		balancer = kgo.CooperativeStickyBalancer()
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(as.Addr), kgo.ConsumeTopics(as.Topic), kgo.ConsumerGroup(as.Group), kgo.Balancers(balancer),
		kgo.SessionTimeout(matrix.SessionTimeout), kgo.HeartbeatInterval(matrix.Tick), kgo.AutoCommitInterval(matrix.Tick), kgo.FetchMaxWait(matrix.Tick))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { deliver(delivery(r.Partition, r.Offset, r.Key, r.Value)) })
	}
}
