package api

import (
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
)

const readCommitted = 1

// fetchEncoder writes a Fetch reply around its batches, where kmsg would copy them once more.
type fetchEncoder struct {
	req  *kmsg.FetchRequest
	done net.Buffers
	open []byte // the fields since the last batches
}

func encodeFetch(header []byte, req *kmsg.FetchRequest, parts []fetchPart) net.Buffers {
	e := fetchEncoder{req: req, open: header}
	e.int32(0) // throttle time
	if req.Version >= 7 {
		e.open = kbin.AppendInt16(e.open, 0) // error code
		e.int32(0)                           // no session
	}
	e.length(len(req.Topics))
	for _, t := range req.Topics {
		if req.IsFlexible() {
			e.open = kbin.AppendCompactString(e.open, t.Topic)
		} else {
			e.open = kbin.AppendString(e.open, t.Topic)
		}
		e.length(len(t.Partitions))
		for i := range t.Partitions {
			e.partition(&parts[i])
		}
		parts = parts[len(t.Partitions):]
		e.noTags()
	}
	e.noTags()
	if len(e.open) == 0 { // within the process, even an empty write waits until the client reads
		return e.done
	}
	return append(e.done, e.open)
}

func (e *fetchEncoder) partition(part *fetchPart) {
	bounds := part.bounds
	if part.err != nil {
		bounds = replica.Bounds{Start: -1, Stable: -1, HighWatermark: -1}
	}
	e.int32(part.asked.Partition)
	e.open = kbin.AppendInt16(e.open, refusal.Code(part.err))
	e.int64(bounds.HighWatermark)
	e.int64(bounds.Stable)
	if e.req.Version >= 5 {
		e.int64(bounds.Start)
	}
	if e.req.IsolationLevel == readCommitted {
		e.length(len(part.aborts))
	} else {
		e.length(-1)
	}
	for _, a := range part.aborts {
		e.int64(a.ProducerID)
		e.int64(a.FirstOffset)
		e.noTags()
	}
	if e.req.Version >= 11 {
		e.int32(-1) // no preferred replica
	}
	e.length(part.bytes) // never null, on which librdkafka fails
	if part.bytes > 0 {
		e.done = append(append(e.done, e.open), part.batches...)
		e.open = e.open[len(e.open):]
	}
	if part.diverging == nil {
		e.noTags()
		return
	}
	e.open = append(e.open, 1, 0, 4+8+1) // one tag, its number, its size
	e.int32(part.diverging.Epoch)
	e.int64(part.diverging.EndOffset)
	e.noTags()
}

func (e *fetchEncoder) int32(value int32) { e.open = kbin.AppendInt32(e.open, value) }
func (e *fetchEncoder) int64(value int64) { e.open = kbin.AppendInt64(e.open, value) }

func (e *fetchEncoder) length(n int) {
	if e.req.IsFlexible() {
		e.open = kbin.AppendUvarint(e.open, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e *fetchEncoder) noTags() {
	if e.req.IsFlexible() {
		e.open = append(e.open, 0)
	}
}
