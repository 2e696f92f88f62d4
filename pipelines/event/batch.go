// Package event holds the unit that moves through a pipeline: a batch of events.
package event

import (
	"sync"
	"sync/atomic"
	"time"
)

// maxPooledBytes keeps one huge event from pinning its arena in the pool.
const maxPooledBytes = 1 << 20

// Range is where an event lies in its stream, in the stream's own unit: source bytes, for a file.
// End is the position that reading resumes from once the event is safe.
type Range struct{ Begin, End int64 }

// Batch is a run of events from one stream, with their bodies in one buffer.
//
// One goroutine fills a batch. Once it has been handed on, nobody changes it and any number of
// holders may read it. The slices that it returns are valid until its last Release.
type Batch struct {
	stream string
	arena  []byte
	events []record
	shared []Header
	own    []Header // the events' own headers, in event order
	refs   atomic.Int32
}

// record bounds one event. Its body and its own headers begin where the previous event's end.
type record struct {
	bodyEnd   uint32
	headerEnd uint32
	unixNano  int64
	at        Range
}

var pool = sync.Pool{New: func() any { return new(Batch) }}

// New returns an empty batch with one holder.
//
// stream names what the events are read from. It stays the same across restarts and renames, and
// is never used for other content. It is empty for input that can't be read again.
func New(stream string) *Batch {
	b := pool.Get().(*Batch)
	b.stream = stream
	b.refs.Store(1)
	return b
}

// Retain adds a holder, who must call Release.
func (b *Batch) Retain() { b.refs.Add(1) }

// Release drops a holder. The last one gives the batch's memory up for reuse.
func (b *Batch) Release() {
	switch holders := b.refs.Add(-1); {
	case holders < 0:
		panic("event: batch released more often than it was held")
	case holders == 0 && cap(b.arena) <= maxPooledBytes:
		clear(b.shared)
		clear(b.own)
		b.arena, b.events, b.shared, b.own = b.arena[:0], b.events[:0], b.shared[:0], b.own[:0]
		pool.Put(b)
	}
}

// Grow makes room for bodies of so many more bytes, so that Append need not.
func (b *Batch) Grow(bytes int) {
	if cap(b.arena)-len(b.arena) < bytes {
		b.arena = append(make([]byte, 0, len(b.arena)+bytes), b.arena...)
	}
}

// Append adds an event with a copy of body. The headers are this event's alone.
func (b *Batch) Append(body []byte, t time.Time, at Range, headers ...Header) {
	b.arena = append(b.arena, body...)
	if len(headers) > 0 {
		b.own = append(b.own, headers...)
	}
	b.events = append(b.events, record{
		bodyEnd: uint32(len(b.arena)), headerEnd: uint32(len(b.own)), unixNano: t.UnixNano(), at: at,
	})
}

// Select returns a new batch of the same stream with copies of the events at these indexes.
func (b *Batch) Select(indexes ...int) *Batch {
	selected := New(b.stream)
	selected.shared = append(selected.shared, b.shared...)
	bytes := 0
	for _, i := range indexes {
		bytes += len(b.Body(i))
	}
	selected.Grow(bytes)
	for _, i := range indexes {
		selected.Append(b.Body(i), b.Time(i), b.Range(i), b.ownHeaders(i)...)
	}
	return selected
}

// Stream returns the name given to New.
func (b *Batch) Stream() string { return b.stream }

// Len returns the number of events.
func (b *Batch) Len() int { return len(b.events) }

// Size returns the bytes of all bodies together.
func (b *Batch) Size() int { return len(b.arena) }

// Footprint returns about how many bytes of memory the batch holds, unused room included.
func (b *Batch) Footprint() int {
	const batchBytes, recordBytes, headerBytes = 128, 32, 40
	bytes := batchBytes + cap(b.arena) + cap(b.events)*recordBytes + (cap(b.shared)+cap(b.own))*headerBytes
	for _, h := range b.own {
		bytes += len(h.Value)
	}
	return bytes
}

// Body returns the body of event i. It is never nil.
func (b *Batch) Body(i int) []byte {
	var begin uint32
	if i > 0 {
		begin = b.events[i-1].bodyEnd
	}
	end := b.events[i].bodyEnd
	if begin == end {
		return []byte{}
	}
	return b.arena[begin:end:end]
}

// Time returns when event i happened or, where that is unknown, when it was read.
func (b *Batch) Time(i int) time.Time { return time.Unix(0, b.events[i].unixNano) }

// Range returns where event i lies in the stream.
func (b *Batch) Range(i int) Range { return b.events[i].at }
