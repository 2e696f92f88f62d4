//go:build linux

package e2e

import (
	"math/rand/v2"
	"time"

	"github.com/IBM/sarama"
)

const producedWidth = 2000

// producer is an idempotent producer of numbered lines, which outlives its broker.
type producer struct {
	ledger       *ledger
	random       *rand.Rand
	key, topic   string
	segmentBytes string

	id           int64
	hasID        bool
	sent         int32               // lines, and so the next sequence number
	unanswered   *sarama.RecordBatch // to be sent again
	answered     *sarama.RecordBatch // the last
	answerOffset int64
}

// run produces until a request fails.
func (p *producer) run(c client) error {
	err := p.register(c)
	if err == nil {
		err = p.repeatAnswered(c)
	}
	for err == nil {
		err = p.send(c)
	}
	return err
}

func (p *producer) register(c client) (err error) {
	if p.hasID {
		return nil
	}
	if err := c.ensureTopic(p.topic, p.segmentBytes); err != nil {
		return err
	}
	p.ledger.noteTopic(p.topic)
	if p.id, err = c.newProducerID(); err == nil {
		p.hasID = true
		p.ledger.noteProducerID(p.id)
	}
	return err
}

// repeatAnswered acts as if the last answer had been lost. The broker must know the batch again.
func (p *producer) repeatAnswered(c client) error {
	if p.answered == nil {
		return nil
	}
	offset, err := c.produce(p.topic, p.answered)
	if err == nil && offset != p.answerOffset {
		p.ledger.breach("%s repeated the batch at offset %d, and was told %d", p.key, p.answerOffset, offset)
	}
	return err
}

func (p *producer) send(c client) error {
	if p.unanswered == nil {
		p.unanswered = p.nextBatch()
	}
	offset, err := c.produce(p.topic, p.unanswered)
	if err != nil {
		return err
	}
	p.answered, p.answerOffset, p.unanswered = p.unanswered, offset, nil
	var records []record
	for _, r := range p.answered.Records {
		records = append(records, record{offset + r.OffsetDelta, p.key, string(r.Value)})
	}
	p.ledger.noteAcked(p.topic, records)
	return nil
}

func (p *producer) nextBatch() *sarama.RecordBatch {
	now, lines := time.Now(), 1+p.random.Int32N(8)
	batch := &sarama.RecordBatch{
		Version: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: p.id, FirstSequence: p.sent, LastOffsetDelta: lines - 1,
	}
	for i := range int64(lines) {
		p.sent++
		value := line(int(p.sent), producedWidth)
		batch.Records = append(batch.Records, &sarama.Record{OffsetDelta: i, Key: []byte(p.key), Value: []byte(value)})
	}
	return batch
}
