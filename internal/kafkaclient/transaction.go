package kafkaclient

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v5"
)

// Producer is whose batches a broker takes these for.
type Producer struct {
	ID    int64
	Epoch int16
}

// NewProducer returns a producer id for idempotent batches outside transactions.
func (c *Cluster) NewProducer(ctx context.Context) (p Producer, err error) {
	err = c.askAny(ctx, func(broker *sarama.Broker) (err error) {
		p, err = initProducer(broker, &sarama.InitProducerIDRequest{Version: 1})
		return err
	})
	if IsAny(err, sarama.ErrClusterAuthorizationFailed) {
		err = fmt.Errorf("%w (no ACL allows Write on the topic; before Kafka 2.8, it also takes IdempotentWrite on the cluster)", err)
	}
	return p, during("get a producer id", err)
}

func initProducer(broker *sarama.Broker, request *sarama.InitProducerIDRequest) (Producer, error) {
	response, err := broker.InitProducerID(request)
	if err != nil {
		return Producer{}, err
	}
	return Producer{response.ProducerID, response.ProducerEpoch}, Refusal(response.Err)
}

// Session is one epoch of a transactional id, in which transactions follow each other.
//
// After any error from its methods, a request may still be on its way, and could act on a later
// transaction of the same epoch. So the caller goes on only in a new Session.
type Session struct {
	Producer
	TransactionalID string
	cluster         *Cluster
}

// NewSession ends whatever transaction the id has open, and shuts out every earlier Session.
func (c *Cluster) NewSession(ctx context.Context, id string, timeout time.Duration) (*Session, error) {
	s := &Session{TransactionalID: id, cluster: c}
	request := &sarama.InitProducerIDRequest{
		Version: 4, TransactionalID: &id, TransactionTimeout: timeout, ProducerID: -1, ProducerEpoch: -1,
	}
	return s, s.ask(ctx, "get a producer id", func(broker *sarama.Broker) (err error) {
		s.Producer, err = initProducer(broker, request)
		return err
	})
}

// Close closes the connections of the Cluster that made the session.
func (s *Session) Close() { s.cluster.Close() }

// Add adds partitions to the transaction. If any topic is refused, it adds none.
func (s *Session) Add(ctx context.Context, partitions map[string][]int32) (refused map[string]error, err error) {
	request := &sarama.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: s.TransactionalID, ProducerID: s.ID, ProducerEpoch: s.Epoch, TopicPartitions: partitions,
	}
	refused = map[string]error{}
	return refused, s.ask(ctx, "add partitions", func(broker *sarama.Broker) error {
		response, err := broker.AddPartitionsToTxn(request)
		if err != nil {
			return err
		}
		for topic, numbers := range partitions {
			if len(response.Errors[topic]) != len(numbers) {
				return sarama.ErrIncompleteResponse
			}
			for _, result := range response.Errors[topic] {
				if IsAny(result.Err, sarama.ErrTopicAuthorizationFailed, sarama.ErrUnknownTopicOrPartition) {
					refused[topic] = result.Err
				} else if result.Err != sarama.ErrNoError {
					err = result.Err
				}
			}
		}
		if len(refused) > 0 { // the others were not attempted
			return nil
		}
		return err
	})
}

// Commit makes a group's offset part of the transaction, and commits both.
func (s *Session) Commit(ctx context.Context, group string, mark Mark) error {
	err := s.ask(ctx, "add the position", func(broker *sarama.Broker) error {
		response, err := broker.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: s.TransactionalID, ProducerID: s.ID, ProducerEpoch: s.Epoch, GroupID: group,
		})
		if err != nil {
			return err
		}
		return Refusal(response.Err)
	})
	if err == nil {
		err = during("send the position", s.sendOffset(ctx, group, mark))
	}
	if err != nil {
		return err
	}
	return s.end(ctx, true)
}

func (s *Session) sendOffset(ctx context.Context, group string, mark Mark) error {
	request := &sarama.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: s.TransactionalID, ProducerID: s.ID, ProducerEpoch: s.Epoch, GroupID: group, GenerationID: -1,
		Topics: map[string][]*sarama.PartitionOffsetMetadata{
			mark.Topic: {{Partition: mark.Number, Offset: mark.Offset, LeaderEpoch: -1, Metadata: &mark.Metadata}},
		},
	}
	return s.cluster.askPatiently(ctx, coordinated{group, sarama.CoordinatorGroup}, func(broker *sarama.Broker) error {
		response, err := broker.TxnOffsetCommit(request)
		if err != nil {
			return err
		}
		if len(response.Topics[mark.Topic]) != 1 {
			return sarama.ErrIncompleteResponse
		}
		return Refusal(response.Topics[mark.Topic][0].Err)
	})
}

// Abort ends the transaction, so that consumers need not wait for its timeout.
func (s *Session) Abort(ctx context.Context) error { return s.end(ctx, false) }

func (s *Session) end(ctx context.Context, commit bool) error {
	return s.ask(ctx, "end the transaction", func(broker *sarama.Broker) error {
		response, err := broker.EndTxn(&sarama.EndTxnRequest{
			Version: 3, TransactionalID: s.TransactionalID, ProducerID: s.ID, ProducerEpoch: s.Epoch, TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return Refusal(response.Err)
	})
}

func (s *Session) ask(ctx context.Context, activity string, ask func(*sarama.Broker) error) error {
	return during(activity, s.cluster.askPatiently(ctx, coordinated{s.TransactionalID, sarama.CoordinatorTransaction}, ask))
}

// askPatiently asks again for as long as the coordinator says that it has done nothing, and soon can. Every
// transaction may meet that while the one before is being completed, so the first waits are short.
func (c *Cluster) askPatiently(ctx context.Context, key coordinated, ask func(*sarama.Broker) error) error {
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, MaxInterval: 200 * time.Millisecond, Multiplier: 1.5}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := c.askCoordinator(ctx, key, RequestTimeout, ask)
		if err != nil && !IsAny(err, sarama.ErrConcurrentTransactions, sarama.ErrOffsetsLoadInProgress, sarama.ErrUnstableOffsetCommit) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(RequestTimeout))
	return err
}

func during(activity string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", activity, err)
	}
	return nil
}
