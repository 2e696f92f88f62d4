package kafka

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	anyPartition = -1
	// maxShownNameBytes is a little over what a topic's name may have. An expression can give a whole body.
	maxShownNameBytes = 256
)

// span is a parcel's events, from one index up to another, that go to one of its topics.
type span struct{ topic, from, to int32 }

// address works out each event's key, partition and topic. One that fails is rejected, and in no span.
func (s *settings) address(p *parcel) {
	if s.Key != nil {
		p.makeKeys(s.Key)
	} else if p.events.HasKeys() {
		p.keepKeys()
	}
	if p.keys != nil {
		p.bytes += p.keys.Footprint()
	}
	if s.Partition != nil {
		p.choosePartitions(s.Partition)
	}
	p.chooseTopics(s.Topic)
}

// distinct returns how many of the events an expression must be worked out for.
func (p *parcel) distinct(expression component.Expression) int {
	if expression.Varies(p.events) {
		return p.events.Len()
	}
	return 1
}

// fail rejects the events that event i stood for, when an attribute was worked out for so many.
func (p *parcel) fail(attribute string, i, distinct int, err error) {
	reason := attribute + ": " + err.Error()
	for ; i < p.events.Len(); i++ {
		if p.reject(i, reason, reason); distinct > 1 {
			return
		}
	}
}

func (p *parcel) makeKeys(key component.Text) {
	distinct := p.distinct(key)
	p.oneKey = distinct == 1
	p.keys = render(p.events, distinct, func(dst []byte, b *event.Batch, i int) []byte {
		dst, err := key.Append(dst, b, i)
		switch {
		case err == nil:
		case errors.Is(err, component.ErrNull):
			if p.keyless == nil {
				p.keyless = make([]bool, distinct)
			}
			p.keyless[i] = true
		default:
			p.fail("key", i, distinct, err)
		}
		return dst
	})
}

// keepKeys gives each record the key that its event had in Kafka.
func (p *parcel) keepKeys() {
	p.keyless = make([]bool, p.events.Len())
	p.keys = render(p.events, p.events.Len(), func(dst []byte, b *event.Batch, i int) []byte {
		key, keyed := b.Key(i)
		p.keyless[i] = !keyed
		return append(dst, key...)
	})
}

func (p *parcel) choosePartitions(partition component.Int) {
	p.partitions = make([]int32, p.distinct(partition))
	for i := range p.partitions {
		number, err := partition.Value(p.events, i)
		if p.partitions[i] = int32(number); errors.Is(err, component.ErrNull) {
			p.partitions[i] = anyPartition
		} else if err != nil {
			p.fail("partition", i, len(p.partitions), err)
		}
	}
}

func (p *parcel) partition(i int) int {
	if len(p.partitions) == 0 {
		return anyPartition
	}
	return int(p.partitions[min(i, len(p.partitions)-1)])
}

func (p *parcel) chooseTopics(topic component.Text) {
	distinct := p.distinct(topic)
	known := map[string]int32{}
	var name []byte
	for i := range distinct {
		var err error
		if name, err = topic.Append(name[:0], p.events, i); err != nil {
			p.fail("topic", i, distinct, err)
			continue
		}
		to := max(i+1, p.events.Len()-distinct+1)
		index, seen := known[string(name)]
		if !seen {
			text := string(name[:min(len(name), maxShownNameBytes)])
			if err := checkTopic(text); err != nil {
				p.rejectRun(i, to, "an illegal topic", fmt.Sprint("topic: ", err))
				continue
			}
			index, p.topics = int32(len(p.topics)), append(p.topics, text)
			known[text] = index
		}
		p.cover(index, i, to)
	}
}

// cover adds events to the spans, but for those that are rejected.
func (p *parcel) cover(topic int32, from, to int) {
	for from < to {
		end := p.rejects.next(from, to)
		if last := len(p.spans) - 1; last >= 0 && p.spans[last].topic == topic && int(p.spans[last].to) == from {
			p.spans[last].to = int32(end)
		} else if end > from {
			p.spans = append(p.spans, span{topic, int32(from), int32(end)})
		}
		from = end + 1
	}
}
