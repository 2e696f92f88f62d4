package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

const (
	// lookupTimeout is how long one silent broker keeps us from asking the next.
	lookupTimeout = 10 * time.Second
	// creationGrace is how long a topic may be missing, while it is created, before that is news.
	creationGrace = time.Second
)

// topology is what a lookup found.
type topology struct {
	leaders []string // the address of each partition's; empty where there is none
	// identity is a new producer id, if one was asked for or the cluster is another than before.
	identity   *identity
	newCluster bool
}

// directory asks brokers about the topic. One lookup runs at a time.
type directory struct {
	sink
	addresses []string // to ask, in order: the last that answered is first
	clusterID *string
}

// lookup tries until the topic can be written to. An error means that ctx ended.
func (d *directory) lookup(ctx context.Context, needIdentity bool) (found topology, err error) {
	began := time.Now()
	err = retry.Forever(ctx, func() (err error) {
		found, err = d.ask(ctx, d.addresses[0], needIdentity)
		if err != nil {
			err = fmt.Errorf("broker %s: %w", d.addresses[0], err)
			d.addresses = append(d.addresses[1:], d.addresses[0])
		}
		creating := errors.Is(err, sarama.ErrLeaderNotAvailable) || errors.Is(err, sarama.ErrUnknownTopicOrPartition) ||
			errors.Is(err, sarama.ErrOffsetsLoadInProgress)
		if ctx.Err() == nil && (!creating || time.Since(began) > creationGrace) {
			d.env.Status.Report("looking up topic "+d.Topic, err)
		}
		return err
	})
	return found, err
}

func (d *directory) ask(ctx context.Context, address string, needIdentity bool) (topology, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	broker, config := sarama.NewBroker(address), kafkaclient.NewConfig(ctx)
	if err := broker.Open(config); err != nil {
		return topology{}, err
	}
	defer broker.Close()
	request := sarama.NewMetadataRequest(config.Version, []string{d.Topic})
	request.AllowAutoTopicCreation = true
	metadata, err := broker.GetMetadata(request)
	if err != nil {
		return topology{}, explainSilence(ctx, err)
	}
	var found topology
	if found.leaders, err = d.leadersIn(metadata); err != nil {
		return topology{}, err
	}
	// Another cluster may have given our producer id to someone else.
	found.newCluster = d.clusterID != nil && metadata.ClusterID != nil && *d.clusterID != *metadata.ClusterID
	if d.idempotent() && (needIdentity || found.newCluster) {
		if found.identity, err = newIdentity(broker); err != nil {
			return topology{}, err
		}
	}
	d.clusterID = metadata.ClusterID
	d.remember(address, metadata.Brokers)
	return found, nil
}

func explainSilence(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %v", lookupTimeout)
	}
	return err
}

func (d *directory) leadersIn(metadata *sarama.MetadataResponse) ([]string, error) {
	if len(metadata.Topics) != 1 {
		return nil, sarama.ErrIncompleteResponse
	}
	topic := metadata.Topics[0]
	switch count := len(topic.Partitions); {
	case topic.Err != sarama.ErrNoError:
		return nil, topic.Err
	case count == 0:
		return nil, sarama.ErrLeaderNotAvailable
	case d.Partition != nil && int(*d.Partition) >= count:
		return nil, fmt.Errorf("the sink sets partition = %d, but the topic's partitions are 0 to %d", *d.Partition, count-1)
	}
	addresses := map[int32]string{}
	for _, broker := range metadata.Brokers {
		addresses[broker.ID()] = broker.Addr()
	}
	leaders := make([]string, len(topic.Partitions))
	for _, partition := range topic.Partitions {
		if partition.ID >= 0 && int(partition.ID) < len(leaders) {
			leaders[partition.ID] = addresses[partition.Leader]
		}
	}
	return leaders, nil
}

func newIdentity(broker *sarama.Broker) (*identity, error) {
	response, err := broker.InitProducerID(&sarama.InitProducerIDRequest{Version: 1})
	if err == nil && response.Err != sarama.ErrNoError {
		err = response.Err
	}
	if err != nil {
		return nil, fmt.Errorf("get a producer id: %w", err)
	}
	return &identity{response.ProducerID, response.ProducerEpoch}, nil
}

// remember keeps the cluster's present members beside the configured ones, which may all be down.
func (d *directory) remember(answered string, members []*sarama.Broker) {
	d.addresses = []string{answered}
	others := slices.Clone(d.Brokers)
	for _, member := range members {
		others = append(others, member.Addr())
	}
	for _, address := range others {
		if !slices.Contains(d.addresses, address) {
			d.addresses = append(d.addresses, address)
		}
	}
}
