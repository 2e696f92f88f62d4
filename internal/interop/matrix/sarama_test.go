//go:build interop

package matrix_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"testing"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/millrace/millrace/internal/interop/guarded"
	"github.com/millrace/millrace/internal/interop/matrix"
)

func TestSaramaLogsIn(t *testing.T) {
	t.Parallel()
	logIn(t, newSarama, refusals{
		password: sarama.ErrSASLAuthenticationFailed.Error(), authority: "certificate signed by unknown authority",
		topic: sarama.ErrTopicAuthorizationFailed.Error(), group: sarama.ErrGroupAuthorizationFailed.Error(),
	})
}

// saramaClient is set up as Sarama's examples do it, with none of the agent's own client code.
type saramaClient struct{ config *sarama.Config }

func newSarama(t *testing.T, l guarded.Login) loginClient {
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Consumer.Offsets.Initial = true, sarama.OffsetOldest
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, sarama.SASLMechanism(l.Mechanism), l.User, l.Password
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return new(scramClient) }
	if l.CAFile != "" {
		authority, err := os.ReadFile(l.CAFile)
		must(t, err)
		config.Net.TLS.Enable, config.Net.TLS.Config = true, &tls.Config{RootCAs: x509.NewCertPool()}
		config.Net.TLS.Config.RootCAs.AppendCertsFromPEM(authority)
	}
	return saramaClient{config}
}

type scramClient struct{ *scram.ClientConversation }

func (s *scramClient) Begin(user, password, authzID string) error {
	client, err := scram.SHA512.NewClient(user, password, authzID)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}

func (s saramaClient) Produce(_ context.Context, addr, topic, _ string, records []matrix.Record) error {
	producer, err := sarama.NewSyncProducer([]string{addr}, s.config)
	if err != nil {
		return err
	}
	for _, r := range records {
		_, _, failure := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(r.Key), Value: sarama.StringEncoder(r.Value)})
		err = errors.Join(err, failure)
	}
	return errors.Join(err, producer.Close())
}

func (s saramaClient) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	group, err := sarama.NewConsumerGroup([]string{as.Addr}, as.Group, s.config)
	if err != nil {
		return err
	}
	return errors.Join(group.Consume(ctx, []string{as.Topic}, saramaHandler(deliver)), group.Close())
}

type saramaHandler func(matrix.Delivery)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		deliver(matrix.Delivery{Partition: m.Partition, Offset: m.Offset, Record: matrix.Record{Key: string(m.Key), Value: string(m.Value)}})
	}
	return nil
}
