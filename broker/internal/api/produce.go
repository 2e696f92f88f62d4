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

// produced is one partition's batch, and what became of it.
type produced struct {
	name       partition.Name
	target     *replica.Replica
	batch      records.Batch // until it is appended
	permit     partition.Permit
	receipt    replica.Receipt
	err        error
	awaitFsync bool
	appendTime bool
}

// produce appends at once, and leaves only the wait for the replicas to Finish. So a connection's
// batches are stored in order, and many share one fsync. The check of a transaction's first write
// holds the connection up for the same reason.
func (s *session) produce(r request) (server.Call, error) {
	req, err := decode[*kmsg.ProduceRequest](r)
	if err != nil {
		return server.Call{}, err
	}
	now, doubt := time.Now(), s.newDoubt()
	var results []produced
	for _, t := range req.Topics {
		for i, p := range t.Partitions {
			result := produced{name: partition.Name{Topic: t.Topic, Index: p.Partition}, batch: p.Records}
			result.err = s.inspect(req, &result, now)
			results = append(results, result)
			t.Partitions[i].Records = nil
		}
	}
	s.confirmPermits(req.TransactionID, results)
	for i := range results {
		s.store(&results[i], req.Acks == acksAll, now)
	}
	for _, p := range results {
		if p.err != nil && req.Acks == acksNone {
			// With no reply, only a closed connection makes the client look again. It resends nothing.
			return server.Call{}, fmt.Errorf("acks=0 to partition %d of %.300q: %w", p.name.Index, p.name.Topic, p.err)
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

// inspect finds the replica for a batch, and checks all that does not depend on its log.
func (s *session) inspect(req *kmsg.ProduceRequest, p *produced, now time.Time) (err error) {
	if req.Version < firstServedProduce {
		return refusal.New(kerr.UnsupportedVersion, "Produce version %d carries a record format from before Kafka 0.11", req.Version)
	}
	if req.TransactionID != nil && len(p.batch) >= records.HeaderBytes && p.batch.IsTransactional() {
		if err := s.need(toWrite, theTransaction(*req.TransactionID)); err != nil {
			return err
		}
	}
	if err := s.need(toWrite, theTopic(p.name.Topic)); err != nil {
		return err
	}
	if metadata.IsInternal(p.name.Topic) {
		return refusal.New(kerr.InvalidTopicException, "only the broker writes to %s", p.name.Topic)
	}
	if p.target, err = s.Replicas.Get(p.name.Topic, p.name.Index); err != nil {
		return err
	}
	if req.Acks != acksNone && req.Acks != acksLeader && req.Acks != acksAll {
		return refusal.New(kerr.InvalidRequiredAcks, "acks is %d, but must be 0, 1 or -1", req.Acks)
	}
	inForce := p.target.Topic()
	p.awaitFsync, p.appendTime = req.Acks == acksAll || inForce.FlushMessages == 1, inForce.TimestampType == settings.LogAppendTime
	p.batch, err = s.Inspector.Admit(p.batch, records.Rules{
		MaxBytes: min(inForce.MaxMessageBytes, replica.MaxBatchBytes), AppendTime: p.appendTime,
		NowMs: now.UnixMilli(), MaxBeforeMs: inForce.TimestampBeforeMaxMs, MaxAfterMs: inForce.TimestampAfterMaxMs,
		NeedKeys: inForce.Cleanup.Compact,
	})
	if err == nil && p.batch.Codec() == records.Zstd && req.Version < firstZstdProduce {
		return refusal.New(kerr.UnsupportedCompressionType, "zstd needs Produce version %d", firstZstdProduce)
	}
	return err
}

func (s *session) store(p *produced, toCommit bool, now time.Time) {
	switch {
	case p.err == nil:
		p.receipt, p.err = p.target.Append(p.batch, p.permit, partition.NoEpoch, toCommit, now)
	case kerr.IsRetriable(p.err) && len(p.batch) >= records.HeaderBytes && metadata.CheckName(p.name.Topic) == nil:
		// The next batch may find the way clear. The name is kept, so it must be one that a topic can have.
		s.Replicas.Refused(p.name, p.batch, now)
	}
	p.batch = nil
}

func awaitProduce(req *kmsg.ProduceRequest, results []produced, deadline time.Time, doubt doubt) kmsg.Response {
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

func (a produced) await(ctx context.Context, index int32, version int16) kmsg.ProduceResponseTopicPartition {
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
