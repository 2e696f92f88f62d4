package kafka

import (
	"slices"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

// Upper bounds on what Kafka's format adds, for all but records so large that they go alone.
const (
	batchOverheadBytes  = 61
	recordOverheadBytes = 21
	headerOverheadBytes = 8
)

// parcel is a batch made ready for Kafka. Links and errands may read all that is above unsettled, which
// does not change once the producer has it.
type parcel struct {
	delivery component.Delivery // nil if the events have waited on disk
	file     backlog.File       // where they did
	events   *event.Batch
	values   *event.Batch // events itself, unless the format rewrites them
	keys     *event.Batch // nil without a key
	oneKey   bool         // keys holds one for all events
	keyless  []bool       // nil unless some events may lack a key
	// headerBytes is each record's size of headers, or nil when none are sent.
	headerBytes []int
	topics      []string
	spans       []span
	partitions  []int32 // none, one for all events, or one for each; anyPartition leaves the choice open
	bytes       int     // of memory

	unsettled int // records that are neither stored by a broker, nor waiting on disk, nor dead letters
	serial    int // in the order of arrival
	rejects   rejects
}

func (s *settings) wrap(b *event.Batch) *parcel {
	p := &parcel{events: b, values: b, bytes: b.Footprint(), unsettled: b.Len()}
	if b.Len() == 0 {
		return p
	}
	if s.Rewrites() {
		p.values = render(b, b.Len(), s.Append)
		p.bytes += p.values.Footprint()
	}
	s.address(p)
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

// key returns nil for a record without one.
func (p *parcel) key(i int) []byte {
	if p.oneKey {
		i = 0
	}
	if p.keys == nil || p.keyless != nil && p.keyless[i] {
		return nil
	}
	return p.keys.Body(i)
}

// millis returns a record's time. Kafka has none before 1970, which a device without a clock can claim.
func (p *parcel) millis(i int) int64 { return max(0, p.events.Time(i).UnixMilli()) }

// render returns a batch whose bodies are the text of each of the first so many events.
func render(b *event.Batch, events int, text func([]byte, *event.Batch, int) []byte) *event.Batch {
	rendered := event.New("")
	var buffer []byte
	for i := range events {
		buffer = text(buffer[:0], b, i)
		rendered.Append(buffer, time.Time{}, event.Range{})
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
		bytes += len(p.key(i))
	}
	if p.headerBytes != nil {
		bytes += p.headerBytes[i]
	}
	return bytes
}

// free gives up the parcel's own memory. The delivery's is not its own.
func (p *parcel) free() {
	if p.values != p.events {
		p.values.Release()
	}
	if p.keys != nil {
		p.keys.Release()
	}
	if p.delivery == nil {
		p.events.Release()
	}
}
