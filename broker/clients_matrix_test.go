package broker_test

import (
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/interop/matrix"
)

func TestGoClientsAdministerProduceAndConsumeInGroups(t *testing.T) {
	for _, c := range []struct {
		name        string
		client      matrix.Client
		cooperative bool
	}{
		{"sarama-default", saramaClient{sarama.DefaultVersion}, true},
		{"sarama-highest", saramaClient{sarama.MaxVersion}, true},
		{"franz-go", franzClient{}, true},
		{"kafka-go", segmentioClient{}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			can := matrix.Abilities{Codecs: matrix.Codecs, Admin: true, Cooperative: c.cooperative}
			t.Run("alone", func(t *testing.T) { matrix.Run(t, []string{start(t).broker.Addr()}, c.client, can) })
			t.Run("cluster", func(t *testing.T) {
				brokers := startCluster(t, 3).configs
				matrix.Run(t, []string{brokers[1].Listen, brokers[2].Listen, brokers[3].Listen}, c.client, can)
			})
		})
	}
}

func delivery(partition int32, offset int64, key, value []byte) matrix.Delivery {
	return matrix.Delivery{Partition: partition, Offset: offset, Record: matrix.Record{Key: string(key), Value: string(value)}}
}
