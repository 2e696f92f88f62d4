package event

import (
	"errors"
	"slices"
	"time"
)

// maxEditBytes bounds the new bodies and header values of one batch. It is twice the largest event.
const maxEditBytes = 64 << 20

var errEditsTooLarge = errors.New("the new bodies and headers of its batch are more than 64MiB")

// Edits are changes to a batch, which itself stays as it is. They can't add or reorder events, nor move
// one in its stream. Every header that they set is marked Forward. All bytes given are copied.
type Edits struct {
	batch   *Batch
	changed bool
	events  []edit
	shared  []Header
	own     []ownEdit
	removes []func(name string) bool
	bodies  []byte
	values  []byte
	set     []Header // scratch space
}

type span struct{ begin, end uint32 }

type edit struct {
	dropped, hasBody, hasTime bool
	lastOwn                   uint32 // counts from 1 in Edits.own
	body                      span
	unixNano                  int64
	err                       error
}

type ownEdit struct {
	name     string
	value    span
	previous uint32 // of the same event
}

// Reset starts over, with no change to b. It reuses e's memory.
func (e *Edits) Reset(b *Batch) {
	events := slices.Grow(e.events[:0], b.Len())[:b.Len()]
	clear(events)
	*e = Edits{b, false, events, e.shared[:0], e.own[:0], e.removes[:0], e.bodies[:0], e.values[:0], e.set}
}

func (e *Edits) change(i int) *edit {
	e.changed = true
	return &e.events[i]
}

// Drop leaves event i out. It counts as delivered.
func (e *Edits) Drop(i int) { e.change(i).dropped = true }

// Fail sends event i to the dead-letter store, as its source gave it. Events whose errors read alike
// share a letter, so keep their data out of err.
func (e *Edits) Fail(i int, err error) {
	if at := e.change(i); at.err == nil {
		at.dropped, at.err = true, err
	}
}

// SetBody replaces the body of event i.
func (e *Edits) SetBody(i int, body []byte) {
	at := e.change(i)
	at.body, at.hasBody = e.store(&e.bodies, i, body), true
}

// SetTime replaces the time of event i, which can be in the years 1678 to 2261.
func (e *Edits) SetTime(i int, t time.Time) {
	at := e.change(i)
	at.unixNano, at.hasTime = t.UnixNano(), true
}

// SetHeader gives event i a header, in place of any of that name.
func (e *Edits) SetHeader(i int, name string, value []byte) {
	at := e.change(i)
	e.own = append(e.own, ownEdit{name, e.store(&e.values, i, value), at.lastOwn})
	at.lastOwn = uint32(len(e.own))
}

// SetSharedHeader gives every event a header, at the cost of one. SetHeader wins over it.
func (e *Edits) SetSharedHeader(name string, value []byte) {
	if name == KeyHeader && e.batch.HasKeys() { // a shared one would be hidden by the keys, which stay
		for i := range e.events {
			e.SetHeader(i, name, value)
		}
		return
	}
	e.changed, e.shared = true, append(e.shared, Header{Name: name, Value: string(value), Forward: true})
}

// RemoveHeaders takes the headers whose names match from every event, but not those that e sets.
func (e *Edits) RemoveHeaders(match func(name string) bool) {
	e.changed, e.removes = true, append(e.removes, match)
}

func (e *Edits) store(in *[]byte, i int, text []byte) span {
	if len(e.bodies)+len(e.values)+len(text) > maxEditBytes {
		e.Fail(i, errEditsTooLarge)
		return span{}
	}
	begin := len(*in)
	*in = append(*in, text...)
	return span{uint32(begin), uint32(len(*in))}
}

// Outcome reports whether event i is in the batch that Apply gives and, if it failed, why.
func (e *Edits) Outcome(i int) (kept bool, err error) { return !e.events[i].dropped, e.events[i].err }

// Apply returns the batch with the changes made, which the caller releases.
func (e *Edits) Apply() *Batch {
	from := e.batch
	if !e.changed {
		from.Retain()
		return from
	}
	to := New(from.stream)
	to.Grow(e.keptBytes())
	for _, h := range from.shared {
		if !e.removed(h.Name) {
			to.shared = append(to.shared, h)
		}
	}
	for _, h := range e.shared {
		to.SetHeader(h)
	}
	values := string(e.values) // one allocation for all
	for i := range e.events {
		at := &e.events[i]
		if at.dropped {
			continue
		}
		to.own = e.appendOwn(to.own, i, values)
		to.arena = append(to.arena, e.body(i)...)
		r := from.events[i]
		if r.bodyEnd, r.headerEnd = uint32(len(to.arena)), uint32(len(to.own)); at.hasTime {
			r.unixNano = at.unixNano
		}
		to.events = append(to.events, r)
	}
	return to
}

func (e *Edits) body(i int) []byte {
	if at := &e.events[i]; at.hasBody {
		return e.bodies[at.body.begin:at.body.end]
	}
	return e.batch.Body(i)
}

func (e *Edits) keptBytes() (bytes int) {
	for i := range e.events {
		if !e.events[i].dropped {
			bytes += len(e.body(i))
		}
	}
	return bytes
}

func (e *Edits) removed(name string) bool {
	return slices.ContainsFunc(e.removes, func(match func(string) bool) bool { return match(name) })
}

// appendOwn appends event i's old headers that stay, and then its new ones. A record's key outlasts a
// header of its name, and goes behind it.
func (e *Edits) appendOwn(dst []Header, i int, values string) []Header {
	e.set = e.set[:0]
	for next := e.events[i].lastOwn; next > 0; next = e.own[next-1].previous {
		if h := &e.own[next-1]; indexOf(e.set, h.name) < 0 {
			e.set = append(e.set, Header{Name: h.name, Value: values[h.value.begin:h.value.end], Forward: true})
		}
	}
	slices.Reverse(e.set)
	for _, h := range e.batch.ownHeaders(i) {
		switch replaced := indexOf(e.set, h.Name) >= 0 || indexOf(e.shared, h.Name) >= 0; {
		case e.removed(h.Name):
		case !replaced:
			dst = append(dst, h)
		case isKey(h):
			e.set = append(e.set, h)
		}
	}
	return append(dst, e.set...)
}
