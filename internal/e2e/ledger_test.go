//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
)

// ledger holds all that a broker has promised its clients. It is safe for concurrent use.
type ledger struct {
	mu          sync.Mutex
	topics      map[string]map[int64]record // what was acknowledged or read, by offset
	ackedLines  map[string]int              // by key; each producer has its own
	producerIDs map[int64]bool
	acked, read int
	breaches    []string
}

func newLedger() *ledger {
	return &ledger{topics: map[string]map[int64]record{}, ackedLines: map[string]int{}, producerIDs: map[int64]bool{}}
}

func (l *ledger) breach(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.breaches = append(l.breaches, fmt.Sprintf(format, args...))
}

func (l *ledger) noteTopic(topic string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topics[topic] == nil {
		l.topics[topic] = map[int64]record{}
	}
}

func (l *ledger) noteProducerID(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.producerIDs[id] {
		l.breaches = append(l.breaches, fmt.Sprintf("producer id %d was given out twice", id))
	}
	l.producerIDs[id] = true
}

// noteAcked takes the next records of one producer.
func (l *ledger) noteAcked(topic string, records []record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acked += len(records)
	l.ackedLines[records[0].key] += len(records)
	l.place(topic, records)
}

func (l *ledger) noteRead(topic string, records []record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read += len(records)
	l.place(topic, records)
}

// place needs mu.
func (l *ledger) place(topic string, records []record) {
	for _, r := range records {
		if before, taken := l.topics[topic][r.offset]; taken && before != r {
			l.breaches = append(l.breaches, fmt.Sprintf("offset %d of %s was given to two records", r.offset, topic))
			return
		}
		l.topics[topic][r.offset] = r
	}
}

// progress returns how many records have been acknowledged, and how many promises broken.
func (l *ledger) progress() (acked, breaches int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acked, len(l.breaches)
}

// audit compares the broker's topics with its promises, while no client runs. It returns the number
// of acknowledged lines that are gone.
func (l *ledger) audit(t *testing.T, agent *agenttest.Agent, addr string) (lost int) {
	streams := map[string]*checker{}
	for key := range l.ackedLines {
		streams[key] = newChecker(producedWidth)
	}
	for topic, promised := range l.topics {
		records, kept := l.readTopic(t, agent, addr, topic), 0
		for _, r := range records {
			if promised[r.offset] == r {
				kept++
			}
			if stream := streams[r.key]; stream != nil {
				stream.add(r.value)
			}
		}
		if kept < len(promised) {
			l.breach("%d records of %s that were acknowledged or read are not at their offsets", len(promised)-kept, topic)
		}
		l.noteRead(topic, records)
	}
	for key, stream := range streams {
		if v := stream.verdict(l.ackedLines[key]); len(v.lost)+v.repeats+v.late+v.garbled > 0 {
			l.breach("%s was acknowledged %v", key, v)
			lost += v.lostLines()
		}
	}
	return lost
}

func (l *ledger) readTopic(t *testing.T, agent *agenttest.Agent, addr, topic string) (records []record) {
	await(t, agent, "the broker to serve "+topic, func() bool {
		records = nil
		err := withClient(t.Context(), addr, func(c client) error {
			return c.readToEnd(topic, 0, func(r record) { records = append(records, r) })
		})
		if errors.Is(err, sarama.ErrUnknownTopicOrPartition) || errors.Is(err, sarama.ErrOffsetOutOfRange) {
			l.breach("topic %s, or its beginning, is gone: %v", topic, err)
			return true
		}
		return err == nil
	})
	return records
}
