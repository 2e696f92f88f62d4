package broker_test

import (
	"errors"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transactor writes a value to the topic "t" in a transaction, and returns what ends that.
type transactor func(value string) (end func(commit bool) error)

func franzTransactor(t *testing.T, addr, id string) transactor {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.TransactionalID(id), kgo.DefaultProduceTopic("t"))
	must(t, err)
	t.Cleanup(client.Close)
	return func(value string) func(bool) error {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		return func(commit bool) error { return client.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)) }
	}
}

func saramaTransactor(t *testing.T, addr, id string) transactor {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests, config.Producer.RequiredAcks, config.Producer.Return.Successes = 1, sarama.WaitForAll, true
	config.Producer.Idempotent, config.Producer.Transaction.ID = true, id
	producer, err := sarama.NewSyncProducer([]string{addr}, config)
	must(t, err)
	t.Cleanup(func() { _ = producer.Close() })
	return func(value string) func(bool) error {
		must(t, producer.BeginTxn())
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "t", Value: sarama.StringEncoder(value)})
		must(t, err)
		return func(commit bool) error {
			if commit {
				return producer.CommitTxn()
			}
			return producer.AbortTxn()
		}
	}
}

func TestRealClientsCommitAbortAndFenceEachOther(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, oneCoordinator)
	c.any().txnStranger("p")
	leader, follower := othersThan(c.any().findTransactions("p").NodeID)
	c.createOn("t", []int32{leader, follower})
	r := c.running[leader]

	franz := franzTransactor(t, r.broker.Addr(), "p")
	must(t, franz("a")(true))
	must(t, franz("aborted")(false))
	must(t, franz("b")(true))
	endFranz := franz("fenced")

	other := saramaTransactor(t, r.broker.Addr(), "p")
	must(t, other("c")(true))
	equal(t, "franz-go is told that it is fenced", errors.Is(endFranz(true), kerr.ProducerFenced), true)
	must(t, other("aborted")(false))
	endSarama := other("fenced")

	must(t, franzTransactor(t, r.broker.Addr(), "p")("d")(true))
	equal(t, "Sarama is told that it is fenced", errors.Is(endSarama(true), sarama.ErrProducerFenced), true)
	r.awaitCommitted("t", "a b c d")
}
