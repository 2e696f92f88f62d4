//go:build linux

package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	// window and the batch that is sent again make the five that a broker remembers.
	window = 4
	// stay is how long the pipeliner keeps to a leader, before it asks the next broker who that is.
	stay = 500 * time.Millisecond
)

// retriable holds the refusals that a sound cluster may give a producer.
var retriable = []sarama.KError{
	sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrUnknownTopicOrPartition, sarama.ErrRequestTimedOut,
	sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrKafkaStorageError, sarama.ErrOffsetsLoadInProgress,
}

// withLeaders runs work on a connection to a partition's leader, and again whenever it returns. It asks
// the brokers in turn who that is, so it also writes to leaders that don't know they are deposed.
func (w *workload) withLeaders(producer string, p partition, work func(*sarama.Broker) error) {
	for turn := 0; faultrig.Pause(w.ctx, retryPause); turn++ {
		var leader string
		err := w.withBroker(w.addrs[turn%len(w.addrs)], clientTimeout/5, func(b *sarama.Broker) (err error) {
			leader, err = leaderOf(b, p)
			return err
		})
		if err == nil {
			err = w.withBroker(leader, clientTimeout, work)
		}
		if code, refused := errors.AsType[sarama.KError](err); refused && !slices.Contains(retriable, code) {
			w.complainUnlessDone(producer, p, err)
		}
	}
}

func (w *workload) withBroker(addr string, timeout time.Duration, work func(*sarama.Broker) error) error {
	b, config := sarama.NewBroker(addr), newSaramaConfig(w.ctx)
	config.Net.ReadTimeout, config.ApiVersionsRequest = timeout, false
	if err := b.Open(config); err != nil {
		return err
	}
	defer b.Close()
	return work(b)
}

func leaderOf(b *sarama.Broker, p partition) (addr string, err error) {
	metadata, err := b.GetMetadata(&sarama.MetadataRequest{Version: 7, Topics: []string{p.topic}})
	if err != nil {
		return "", err
	}
	for _, found := range metadata.Topics[0].Partitions {
		for _, broker := range metadata.Brokers {
			if found.ID == p.index && broker.ID() == found.Leader {
				return broker.Addr(), nil
			}
		}
	}
	return "", sarama.ErrLeaderNotAvailable
}

// flight is a batch that has been sent.
type flight struct {
	batch  *sarama.RecordBatch
	answer chan error
	offset int64 // set before the answer
}

func send(b *sarama.Broker, p partition, acks sarama.RequiredAcks, batch *sarama.RecordBatch) *flight {
	f := &flight{batch: batch, answer: make(chan error, 1)}
	request := &sarama.ProduceRequest{Version: 7, RequiredAcks: acks, Timeout: int32(clientTimeout.Milliseconds())}
	request.AddBatch(p.topic, p.index, batch)
	err := b.AsyncProduce(request, func(response *sarama.ProduceResponse, err error) {
		if err == nil {
			f.offset, err = offsetIn(response.GetBlock(p.topic, p.index))
		}
		f.answer <- err
	})
	if err != nil {
		f.answer <- err
	}
	return f
}

func offsetIn(block *sarama.ProduceResponseBlock) (int64, error) {
	switch {
	case block == nil:
		return 0, sarama.ErrUnknown
	case block.Err != sarama.ErrNoError:
		return 0, block.Err
	}
	return block.Offset, nil
}

// land waits for the answer, and notes an acknowledgement.
func (w *workload) land(p partition, f *flight) error {
	if err := <-f.answer; err != nil {
		return err
	}
	for _, r := range f.batch.Records {
		w.noteAck(p, parseRecord(r.Value), f.offset+r.OffsetDelta)
	}
	return nil
}

func (w *workload) newBatch(p partition, producer string, records int32) *sarama.RecordBatch {
	now := time.Now()
	batch := &sarama.RecordBatch{
		Version: 2, FirstTimestamp: now, MaxTimestamp: now, LastOffsetDelta: records - 1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i := range int64(records) {
		batch.Records = append(batch.Records, &sarama.Record{OffsetDelta: i, Value: []byte(w.next(p, producer).String())})
	}
	return batch
}

// produceHastily writes with acks=1, and never sends a record twice.
func (w *workload) produceHastily(p partition) {
	w.withLeaders(hastyProducer, p, func(b *sarama.Broker) (err error) {
		for err == nil && faultrig.Pause(w.producing, 2*pace) {
			err = w.land(p, send(b, p, sarama.WaitForLocal, w.newBatch(p, hastyProducer, 1)))
		}
		return err
	})
}

// pipeliner is an idempotent producer with several requests in flight, on Sarama's connections as the
// Kafka sink is. On each new connection it also acts as if the last answer had been lost, and so tests
// every new leader's memory of it.
type pipeliner struct {
	*workload
	partition
	id       int64
	sequence int32
	answered *sarama.RecordBatch   // the last
	pending  []*sarama.RecordBatch // oldest first
}

func newPipeliner(w *workload, p partition) *pipeliner {
	return &pipeliner{workload: w, partition: p, id: -1}
}

func (p *pipeliner) run() {
	p.withLeaders(pipelinedProducer, p.partition, func(b *sarama.Broker) error {
		err := p.resume(b)
		for began := time.Now(); err == nil && time.Since(began) < stay && (faultrig.Pause(p.producing, 3*pace) || len(p.pending) > 0); {
			for len(p.pending) < window && p.producing.Err() == nil {
				p.add()
			}
			err = p.flush(b)
		}
		return err
	})
}

// resume sends the first batch alone, since a broker lets an unknown producer start anywhere.
func (p *pipeliner) resume(b *sarama.Broker) error {
	if p.answered != nil {
		return p.land(p.partition, send(b, p.partition, sarama.WaitForAll, p.answered))
	}
	if p.id < 0 {
		response, err := b.InitProducerID(&sarama.InitProducerIDRequest{})
		if err != nil {
			return err
		}
		if response.Err != sarama.ErrNoError {
			return response.Err
		}
		p.id = response.ProducerID
		p.add()
	}
	return p.flush(b)
}

func (p *pipeliner) add() {
	batch := p.newBatch(p.partition, pipelinedProducer, 2)
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = p.id, 0, p.sequence
	p.sequence += int32(len(batch.Records))
	p.pending = append(p.pending, batch)
}

// flush sends all that is pending at once. Only the first failure counts: the others follow from it.
func (p *pipeliner) flush(b *sarama.Broker) error {
	var flights []*flight
	for _, batch := range p.pending {
		flights = append(flights, send(b, p.partition, sarama.WaitForAll, batch))
	}
	for _, f := range flights {
		if err := p.land(p.partition, f); err != nil {
			return err
		}
		p.answered, p.pending = f.batch, p.pending[1:]
	}
	return nil
}
