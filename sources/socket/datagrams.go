package socket

import (
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// The events of several datagrams leave together, before they would pass either limit.
const (
	batchBytes  = 256 << 10
	batchEvents = 8192
)

// datagrams reads each datagram as a text of its own, since the next may be another sender's, or lost.
type datagrams struct {
	format *lines.Format
	to     *outlet.Outlet
	// batch is nil when empty.
	batch   *event.Batch
	headers []event.Header
}

func (s *source) Datagrams(to *outlet.Outlet) listen.Datagrams {
	return &datagrams{format: s.format, to: to}
}

func (*datagrams) Received(int) {}

func (d *datagrams) Take(peer string, data []byte) {
	d.to.NewText(d.format, peer, headersOf(peer), d.gather).Take(data, true)
}

func (d *datagrams) gather(b *event.Batch) {
	if d.batch != nil && (d.batch.Size()+b.Size() > batchBytes || d.batch.Len()+b.Len() > batchEvents) {
		d.Flush()
	}
	if d.batch == nil {
		d.batch = event.New("")
	}
	for i := range b.Len() {
		d.headers = b.AppendHeaders(d.headers[:0], i)
		d.batch.Append(b.Body(i), b.Time(i), event.Range{}, d.headers...)
	}
	b.Release()
}

func (d *datagrams) Flush() {
	if d.batch != nil {
		d.to.Emit(d.batch)
		d.batch = nil
	}
}
