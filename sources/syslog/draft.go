package syslog

import (
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/syslog/internal/header"
)

// An event's headers are those of its message, and then its peer.
const (
	peerField  = int(header.Fields)
	fieldCount = peerField + 1
)

var fieldNames = [fieldCount]string(append(header.Names[:], "peer"))

// span is a value in draft.values. The zero span is a header that the event lacks.
type span struct{ begin, end uint32 }

type entry struct {
	bodyEnd  int
	unixNano int64
	fields   [fieldCount]span
	split    []event.Header
}

// draft gathers events until it is known how large their batch is, and which headers they share.
// The values of a batch's headers are all cut from one string.
type draft struct {
	bodies, values []byte
	entries        []entry
	// lacking says which fields some event lacks, so that the batch can't share them.
	lacking [fieldCount]bool
	own     []event.Header
}

func (d *draft) add(from *sender, body []byte, split []event.Header) {
	d.bodies = append(d.bodies, body...)
	d.entries = append(d.entries, entry{bodyEnd: len(d.bodies), unixNano: from.header.Time.UnixNano(), split: split})
	last := len(d.entries) - 1
	e, first, before := &d.entries[last], &d.entries[0], &d.entries[max(last-1, 0)]
	for field := range peerField {
		if value := from.header.Values[field]; len(value) > 0 {
			e.fields[field] = d.place(value, first.fields[field], before.fields[field])
		} else {
			d.lacking[field] = true
		}
	}
	e.fields[peerField] = d.place(from.nameBytes, first.fields[peerField], before.fields[peerField])
}

// place returns a span that holds value: one of the two likely ones, or a new one.
func (d *draft) place(value []byte, first, before span) span {
	switch {
	case string(d.values[first.begin:first.end]) == string(value):
		return first
	case string(d.values[before.begin:before.end]) == string(value):
		return before
	}
	begin := len(d.values)
	d.values = append(d.values, value...)
	return span{uint32(begin), uint32(len(d.values))}
}

// finish empties the draft into a batch. It returns nil if there is no event.
func (d *draft) finish() *event.Batch {
	if len(d.entries) == 0 {
		return nil
	}
	b, values := newBatch(len(d.bodies), len(d.entries)), string(d.values)
	var shared [fieldCount]span
	for field, at := range d.entries[0].fields {
		if !d.lacking[field] {
			shared[field] = at
			b.SetHeader(event.Header{Name: fieldNames[field], Value: values[at.begin:at.end]})
		}
	}
	begin := 0
	for i := range d.entries {
		e := &d.entries[i]
		b.Append(d.bodies[begin:e.bodyEnd], time.Unix(0, e.unixNano), event.Range{}, d.ownHeaders(e, &shared, values)...)
		begin = e.bodyEnd
	}
	*d = draft{bodies: d.bodies[:0], values: d.values[:0], entries: d.entries[:0], own: d.own}
	return b
}

func (d *draft) ownHeaders(e *entry, shared *[fieldCount]span, values string) []event.Header {
	d.own = append(d.own[:0], e.split...)
	for field := range fieldCount {
		if at := e.fields[field]; at != shared[field] {
			d.own = append(d.own, event.Header{Name: fieldNames[field], Value: values[at.begin:at.end]})
		}
	}
	return d.own
}

// newBatch returns a batch with room for so much. It passes over a pooled one that is far larger,
// since a memory channel is charged for unused room too.
func newBatch(bodyBytes, events int) *event.Batch {
	const slackBytes, bytesPerEvent = 4 << 10, 256
	b := event.New("")
	if b.Footprint() > 4*(bodyBytes+events*bytesPerEvent)+slackBytes {
		b.Release()
		b = new(event.Batch)
		b.Retain()
	}
	if bodyBytes > batchBytes/2 {
		bodyBytes = max(bodyBytes, batchBytes) // so that it fits the next full batch too
	}
	b.Grow(bodyBytes)
	return b
}

// headersOf returns the headers of the sender's present message, for one that is in no draft.
func headersOf(from *sender) []event.Header {
	headers := []event.Header{{Name: fieldNames[peerField], Value: from.name}}
	for field, value := range from.header.Values {
		if len(value) > 0 {
			headers = append(headers, event.Header{Name: fieldNames[field], Value: string(value)})
		}
	}
	return headers
}
