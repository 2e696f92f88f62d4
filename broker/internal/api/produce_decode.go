package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// decodeProduce counts the request's entries before kmsg makes room for them. Produce requests are
// too large for maxDecodedBytes to bound that. The batches share the frame's bytes.
func decodeProduce(r request) (*kmsg.ProduceRequest, error) {
	w := produceWalker{kbin.Reader{Src: r.body}, r.flexible, 0}
	w.walk(r.version)
	if w.entries > maxEntries {
		return nil, errTooManyEntries
	}
	req := &kmsg.ProduceRequest{Version: r.version}
	err := w.Complete()
	if err == nil {
		err = req.ReadFrom(r.body)
	}
	if err != nil {
		return nil, fmt.Errorf("the request is malformed: %w", err)
	}
	return req, nil
}

type produceWalker struct {
	kbin.Reader
	flexible bool
	entries  int
}

func (w *produceWalker) walk(version int16) {
	if version >= firstServedProduce {
		w.skip(int32Of(w.Int16)) // transactional id
	}
	w.Span(2 + 4) // acks, timeout
	for range w.arrayLen() {
		w.skip(int32Of(w.Int16)) // topic
		for range w.arrayLen() {
			w.Int32()       // partition
			w.skip(w.Int32) // records
			w.skipTags()
		}
		w.skipTags()
	}
	w.skipTags()
}

// length reads the length of a string, an array or bytes. Null counts as empty.
func (w *produceWalker) length(fixed func() int32) int {
	if w.flexible {
		return max(int(w.Uvarint())-1, 0)
	}
	return max(int(fixed()), 0)
}

func (w *produceWalker) skip(fixed func() int32) { w.Span(w.length(fixed)) }

func (w *produceWalker) arrayLen() int { return w.count(w.length(w.Int32)) }

func (w *produceWalker) skipTags() {
	if w.flexible {
		for range w.count(int(w.Uvarint())) {
			w.Uvarint()
			w.Span(int(w.Uvarint()))
		}
	}
}

// count returns how many of n entries to walk: none once there are too many.
func (w *produceWalker) count(n int) int {
	if w.entries += n; w.entries > maxEntries {
		return 0
	}
	return n
}

func int32Of(read func() int16) func() int32 {
	return func() int32 { return int32(read()) }
}
