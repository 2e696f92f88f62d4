package event

import (
	"slices"
	"strconv"
)

// offsetHeader is not stored: every event of a named stream has it, from its Range.
const offsetHeader = "offset"

// Header is a named text that travels with an event.
type Header struct {
	Name, Value string
	// Forward asks sinks to send the header even when their settings don't name it.
	Forward bool
}

// SetHeader gives every event of the batch a header. An event's own header of that name wins.
func (b *Batch) SetHeader(h Header) {
	if i := indexOf(b.shared, h.Name); i >= 0 {
		b.shared[i] = h
		return
	}
	b.shared = append(b.shared, h)
}

// Header returns the value of event i's header, and whether it has one of that name.
func (b *Batch) Header(i int, name string) (string, bool) {
	own := b.ownHeaders(i)
	if at := indexOf(own, name); at >= 0 {
		return own[at].Value, true
	}
	if at := indexOf(b.shared, name); at >= 0 {
		return b.shared[at].Value, true
	}
	if name == offsetHeader && b.stream != "" {
		return b.offset(i), true
	}
	return "", false
}

// HeaderVaries reports whether the events can differ in a header.
func (b *Batch) HeaderVaries(name string) bool {
	return name == offsetHeader || indexOf(b.own, name) >= 0
}

// AppendHeaders appends all headers of event i to dst, each name once.
func (b *Batch) AppendHeaders(dst []Header, i int) []Header {
	first := len(dst)
	own := b.ownHeaders(i)
	for _, h := range b.shared {
		if indexOf(own, h.Name) < 0 {
			dst = append(dst, h)
		}
	}
	dst = append(dst, own...)
	if b.stream != "" && indexOf(dst[first:], offsetHeader) < 0 {
		dst = append(dst, Header{Name: offsetHeader, Value: b.offset(i)})
	}
	return dst
}

// Forwards reports whether any event has a header marked Forward, so that a sink can pass over
// the headers of a whole batch.
func (b *Batch) Forwards() bool {
	forward := func(h Header) bool { return h.Forward }
	return slices.ContainsFunc(b.shared, forward) || slices.ContainsFunc(b.own, forward)
}

func (b *Batch) offset(i int) string { return strconv.FormatInt(b.events[i].at.Begin, 10) }

func (b *Batch) ownHeaders(i int) []Header {
	var begin uint32
	if i > 0 {
		begin = b.events[i-1].headerEnd
	}
	return b.own[begin:b.events[i].headerEnd]
}

func indexOf(headers []Header, name string) int {
	return slices.IndexFunc(headers, func(h Header) bool { return h.Name == name })
}
