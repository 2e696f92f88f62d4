//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	movedTopic = "moved"
	// maxMoved is the most records in one transaction.
	maxMoved = 500
)

var (
	moverInputs  = []partition{{"long", 0}, {"long", 1}}
	moverOutputs = []partition{{movedTopic, 0}, {movedTopic, 1}, {movedTopic, 2}}

	errAbandoned = errors.New("the transaction is left to the next session")
)

// mover copies one partition to all of movedTopic, and commits its position in the same transactions.
// After any error it starts a new session, which knows nothing but what the brokers tell it.
type mover struct {
	*workload
	input partition
	name  string // of its transactional id and its group
}

func moverName(input partition) string { return "the mover of " + input.String() }

func (w *workload) startTransactions() {
	for _, input := range moverInputs {
		w.moving.Go(mover{w, input, moverName(input)}.run)
	}
	w.moving.Go(w.quitAgainAndAgain)
	w.clients.Go(w.moving.Wait)
	w.readCommitted(franzConsumer)
}

// newTransactor never sends EndTxn or TxnOffsetCommit twice in one epoch: the protocol cannot keep a
// copy that comes late out of the next transaction.
func (w *workload) newTransactor(name string, timeout time.Duration) (*kgo.Client, error) {
	return faultrig.NewFranz(w.addrs,
		kgo.TransactionalID(name), kgo.TransactionTimeout(timeout), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.ProduceRequestTimeout(clientTimeout-time.Second),
		kgo.RequestTimeoutOverhead(3*sessionTimeout/2), // InitProducerId may have a whole abort to wait for
		kgo.RetryTimeoutFn(func(key int16) time.Duration {
			if key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16() {
				return time.Nanosecond
			}
			return clientTimeout
		}))
}

func (m mover) run() {
	for faultrig.Pause(m.producing, retryPause) {
		if err := m.session(); !errors.Is(err, errAbandoned) && m.producing.Err() == nil {
			m.ledger.noteFailure(m.input, err)
		}
	}
}

func (m mover) session() error {
	client, err := m.newTransactor(m.name, 5*sessionTimeout)
	if err != nil {
		return err
	}
	defer client.Close()
	next, err := m.resume(m.producing, client)
	if err != nil {
		return err
	}
	source, err := faultrig.NewFranz(m.addrs, kgo.FetchMaxWait(fetchWait), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{m.input.topic: {m.input.index: kgo.NewOffset().At(next)}}))
	if err != nil {
		return err
	}
	defer source.Close()
	for end := next; faultrig.Pause(m.producing, 5*pace); {
		if end == next {
			end += int64(source.PollRecords(m.producing, maxMoved).NumRecords())
		}
		if next, err = m.move(client, next, end); err != nil {
			return err
		}
	}
	return nil
}

// resume fences the mover's earlier sessions, and returns where it goes on. It also asks before that,
// when the answer may be that the offset is pending, but never an old one.
func (m mover) resume(ctx context.Context, client *kgo.Client) (int64, error) {
	_, _ = m.stableOffset(ctx, client)
	if _, _, err := client.ProducerID(ctx); err != nil {
		return 0, err
	}
	return m.stableOffset(ctx, client)
}

func (m mover) stableOffset(ctx context.Context, client *kgo.Client) (int64, error) {
	floor := m.ledger.acknowledged(m.input)
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = m.name, true
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: m.input.topic, Partitions: []int32{m.input.index}}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return 0, err
	}
	offset := max(answer.Offset, 0)
	m.ledger.noteResumption(resumption{m.name, floor, offset, m.faultNumber()})
	return offset, nil
}

// move makes one attempt at the input's offsets from first up to end, and returns the next to move.
func (m mover) move(client *kgo.Client, first, end int64) (int64, error) {
	if first == end {
		return first, nil
	}
	ctx, cancel := context.WithTimeout(m.producing, 5*sessionTimeout)
	defer cancel()
	number, err := m.write(ctx, client, attempt{input: m.input, first: first, end: end})
	if err == nil {
		err = m.commitOffset(ctx, client, end)
	}
	switch fate := rand.IntN(20); {
	case err != nil:
		return first, err
	case fate == 0:
		return first, errAbandoned
	case fate <= 4:
		return first, client.EndTransaction(ctx, kgo.TryAbort)
	}
	m.ledger.noteFate(number, commitAsked)
	if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return first, err
	}
	m.ledger.noteFate(number, commitAcknowledged)
	if rand.IntN(20) == 0 { // the next session asks for the offset while the markers are on their way
		return end, errAbandoned
	}
	return end, nil
}

// write begins a transaction, and returns the attempt's number once its records are stored.
func (w *workload) write(ctx context.Context, client *kgo.Client, a attempt) (int, error) {
	if err := client.BeginTransaction(); err != nil {
		return 0, err
	}
	a.fault = w.faultNumber()
	number := w.ledger.begin(a)
	// ProduceSync would outlast ctx while a batch is in doubt.
	results := make(chan error, a.end-a.first)
	for offset := a.first; offset < a.end; offset++ {
		r := &kgo.Record{Topic: movedTopic, Partition: int32(offset) % int32(len(moverOutputs)), Value: fmt.Append(nil, number, offset)}
		client.Produce(ctx, r, func(_ *kgo.Record, err error) { results <- err })
	}
	for range cap(results) {
		select {
		case err := <-results:
			if err != nil {
				return 0, err
			}
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return number, nil
}

func (m mover) commitOffset(ctx context.Context, client *kgo.Client, offset int64) error {
	id, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: m.name, ProducerID: id, ProducerEpoch: epoch, Group: m.name}).RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return err
	}
	committed, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: m.name, ProducerID: id, ProducerEpoch: epoch, Group: m.name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: m.input.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: m.input.index, Offset: offset, LeaderEpoch: -1},
		}}},
	}).RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}

// readCommitted starts a consumer of all that is moved.
func (w *workload) readCommitted(name string) {
	client, err := newFranzConsumer(w.addrs, moverOutputs, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	must(w.t, err)
	w.consume(w.ctx, name, client, func(r *kgo.Record) { w.ledger.noteRead(name, r) })
}
