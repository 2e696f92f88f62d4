package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
)

const (
	acksNone   = 0
	acksLeader = 1
	acksAll    = -1

	// Versions below this are advertised, or librdkafka would not compress, and refused.
	firstServedProduce = 3
	firstZstdProduce   = 7
	// Clients before this version do not know KAFKA_STORAGE_ERROR.
	firstStorageErrorProduce = 4

	// minFsyncWait overrides a shorter timeout: those were chosen for brokers that do not fsync.
	minFsyncWait = 5 * time.Second
)

// appended is what became of one partition's batch.
type appended struct {
	receipt    replica.Receipt
	err        error
	awaitFsync bool
	appendTime bool
}

// produce appends at once, and leaves only the wait for the replicas to Finish. So a connection's
// batches are stored in order, and many share one fsync.
func (s *Service) produce(r request) (server.Call, error) {
	req, err := decodeProduce(r)
	if err != nil {
		return server.Call{}, err
	}
	now, doubt := time.Now(), s.newDoubt()
	var results []appended
	for _, t := range req.Topics {
		for i, p := range t.Partitions {
			result := s.appendBatch(req, t.Topic, p, now)
			if result.err != nil && req.Acks == acksNone {
				// With no reply, only a closed connection makes the client look again.
				return server.Call{}, fmt.Errorf("acks=0 to partition %d of %.300q: %w", p.Partition, t.Topic, result.err)
			}
			results = append(results, result)
			t.Partitions[i].Records = nil
		}
	}
	deadline := now.Add(max(time.Duration(req.TimeoutMillis)*time.Millisecond, minFsyncWait))
	r.body, r.clientID = nil, nil // the frame goes back to its pool
	return server.Call{Pipelined: true, Finish: func(context.Context) (server.Reply, error) {
		if req.Acks == acksNone {
			return server.Reply{}, nil
		}
		return r.reply(awaitProduce(req, results, deadline, doubt)), nil
	}}, nil
}

func (s *Service) appendBatch(req *kmsg.ProduceRequest, topic string, p kmsg.ProduceRequestTopicPartition, now time.Time) appended {
	if req.Version < firstServedProduce {
		return appended{err: refusal.New(kerr.UnsupportedVersion, "Produce version %d carries a record format from before Kafka 0.11", req.Version)}
	}
	if metadata.IsInternal(topic) {
		return appended{err: refusal.New(kerr.InvalidTopicException, "only the broker writes to %s", topic)}
	}
	target, err := s.Replicas.Get(topic, p.Partition)
	if err != nil {
		if len(p.Records) >= records.HeaderBytes { // this broker may be about to hear of the partition
			s.Replicas.Refused(partition.Name{Topic: topic, Index: p.Partition}, p.Records, now)
		}
		return appended{err: err}
	}
	if req.Acks != acksNone && req.Acks != acksLeader && req.Acks != acksAll {
		return appended{err: refusal.New(kerr.InvalidRequiredAcks, "acks is %d, but must be 0, 1 or -1", req.Acks)}
	}
	inForce := target.Topic()
	rules := records.Rules{
		MaxBytes: min(inForce.MaxMessageBytes, replica.MaxBatchBytes), AppendTime: inForce.TimestampType == settings.LogAppendTime,
		NowMs: now.UnixMilli(), MaxBeforeMs: inForce.TimestampBeforeMaxMs, MaxAfterMs: inForce.TimestampAfterMaxMs,
		NeedKeys: inForce.Cleanup.Compact,
	}
	batch, err := s.Inspector.Admit(p.Records, rules)
	if err != nil {
		return appended{err: err}
	}
	if batch.Codec() == records.Zstd && req.Version < firstZstdProduce {
		return appended{err: refusal.New(kerr.UnsupportedCompressionType, "zstd needs Produce version %d", firstZstdProduce)}
	}
	receipt, err := target.Append(batch, req.Acks == acksAll, now)
	return appended{receipt, err, req.Acks == acksAll || inForce.FlushMessages == 1, rules.AppendTime}
}

func awaitProduce(req *kmsg.ProduceRequest, results []appended, deadline time.Time, doubt doubt) kmsg.Response {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	resp := kmsg.NewPtrProduceResponse()
	resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		out := kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))}
		for j, p := range t.Partitions {
			results[j].err = doubt.confirm(t.Topic, p.Partition, results[j].err)
			out.Partitions[j] = results[j].await(ctx, p.Partition, req.Version)
		}
		resp.Topics[i], results = out, results[len(t.Partitions):]
	}
	return resp
}

func (a appended) await(ctx context.Context, index int32, version int16) kmsg.ProduceResponseTopicPartition {
	out := kmsg.NewProduceResponseTopicPartition()
	out.Partition, out.BaseOffset = index, -1
	if a.err == nil && a.awaitFsync {
		a.err = a.receipt.Await(ctx)
	}
	if a.err != nil {
		out.ErrorCode, out.ErrorMessage = refusal.Describe(knownTo(version >= firstStorageErrorProduce, a.err))
		return out
	}
	out.BaseOffset, out.LogStartOffset = a.receipt.BaseOffset, a.receipt.LogStart
	if a.appendTime {
		out.LogAppendTime = a.receipt.MaxTimestamp
	}
	return out
}

// knownTo gives a client that has never heard of storage errors another error that it retries.
func knownTo(knowsStorageErrors bool, err error) error {
	if !knowsStorageErrors && errors.Is(err, kerr.KafkaStorageError) {
		return kerr.NotLeaderForPartition
	}
	return err
}
