package kafka

import (
	"slices"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Upper bounds on what Kafka's format adds, for all but records so large that they go alone.
const (
	batchOverheadBytes  = 61
	recordOverheadBytes = 21
	headerOverheadBytes = 8
)

// parcel is a delivery made ready for Kafka. Only unsettled changes afterwards, and only in the
// producer, so links may read the rest.
type parcel struct {
	delivery component.Delivery
	events   *event.Batch
	values   *event.Batch // events itself, unless the format rewrites them
	keys     *event.Batch // nil without a key
	keyless  []bool       // set when the keys are the events' own, which some may lack
	// headerBytes is each record's size of headers, or nil when none are sent.
	headerBytes []int
	bytes       int // of memory
	unsettled   int // records that are neither stored by a broker nor dead letters
}

func (s *settings) wrap(d component.Delivery) *parcel {
	b := d.Batch()
	p := &parcel{delivery: d, events: b, values: b, bytes: b.Footprint(), unsettled: b.Len()}
	if s.Rewrites() {
		p.values = render(b, s.Append)
		p.bytes += p.values.Footprint()
	}
	if s.Key != nil {
		p.keys = render(b, func(dst []byte, b *event.Batch, i int) []byte {
			dst, _ = s.Key.Append(dst, b, i)
			return dst
		})
		p.bytes += p.keys.Footprint()
	} else if b.HasKeys() {
		p.keepKeys()
	}
	if len(s.Headers) > 0 || s.Headers == nil && b.Forwards() {
		p.headerBytes = make([]int, b.Len())
		var headers []event.Header
		for i := range b.Len() {
			headers = s.recordHeaders(headers, b, i)
			for _, h := range headers {
				p.headerBytes[i] += headerOverheadBytes + len(h.Name) + len(h.Value)
			}
		}
	}
	return p
}

// keepKeys gives each record the key that its event had in Kafka.
func (p *parcel) keepKeys() {
	p.keyless = make([]bool, p.events.Len())
	p.keys = render(p.events, func(dst []byte, b *event.Batch, i int) []byte {
		key, keyed := b.Key(i)
		p.keyless[i] = !keyed
		return append(dst, key...)
	})
	p.bytes += p.keys.Footprint()
}

// key returns nil for a record without one.
func (p *parcel) key(i int) []byte {
	if p.keys == nil || p.keyless != nil && p.keyless[i] {
		return nil
	}
	return p.keys.Body(i)
}

// render returns a batch whose bodies are the text of each event.
func render(b *event.Batch, text func([]byte, *event.Batch, int) []byte) *event.Batch {
	rendered := event.New("")
	var buffer []byte
	for i := range b.Len() {
		buffer = text(buffer[:0], b, i)
		rendered.Append(buffer, b.Time(i), event.Range{})
	}
	return rendered
}

// recordHeaders returns the headers that event i is sent with, in scratch's memory.
func (s *settings) recordHeaders(scratch []event.Header, b *event.Batch, i int) []event.Header {
	all := slices.Contains(s.Headers, "*")
	return slices.DeleteFunc(b.AppendHeaders(scratch[:0], i), func(h event.Header) bool {
		if s.Headers == nil {
			return !h.Forward
		}
		return !all && !slices.Contains(s.Headers, h.Name)
	})
}

func (p *parcel) recordBytes(i int) int {
	bytes := recordOverheadBytes + len(p.values.Body(i))
	if p.keys != nil {
		bytes += len(p.keys.Body(i))
	}
	if p.headerBytes != nil {
		bytes += p.headerBytes[i]
	}
	return bytes
}

// end acknowledges the delivery if every record is settled, and otherwise returns it.
func (p *parcel) end() {
	if p.values != p.events {
		p.values.Release()
	}
	if p.keys != nil {
		p.keys.Release()
	}
	if p.unsettled > 0 {
		p.delivery.Return()
		return
	}
	p.delivery.Ack()
}
