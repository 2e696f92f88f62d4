package broker_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The benchmarks go over loopback with real fsyncs. Their client allocates next to nothing, so the
// allocations shown are the broker's.

func forEachBatchSize(b *testing.B, run func(b *testing.B, r *rig, lines []string)) {
	for _, count := range []int{1, 80, 2500} {
		b.Run(fmt.Sprint(count, "x200B"), func(b *testing.B) {
			r := start(b)
			r.create("t")
			b.ReportAllocs()
			run(b, r, slices.Repeat([]string{line(0)}, count))
		})
	}
}

// exchange sends req again and again, with inFlight unanswered, and drops the replies.
func exchange(b *testing.B, r *rig, req kmsg.Request, inFlight int) {
	frame, length := kmsg.NewRequestFormatter().AppendRequest(nil, req, 0), make([]byte, 4)
	reply := make([]byte, 4<<20)
	receive := func() {
		_, err := io.ReadFull(r, length)
		must(b, err)
		_, err = io.ReadFull(r, reply[:binary.BigEndian.Uint32(length)])
		must(b, err)
	}
	unanswered := 0
	for b.Loop() {
		_, err := r.Write(frame)
		must(b, err)
		if unanswered++; unanswered == inFlight {
			receive()
			unanswered--
		}
	}
	for range unanswered {
		receive()
	}
}

func BenchmarkProduce(b *testing.B) {
	forEachBatchSize(b, func(b *testing.B, r *rig, lines []string) {
		data := batch(lines...).Bytes()
		b.SetBytes(int64(len(data)))
		exchange(b, r, produceRequest("t", data), 5)
		equal(b, "the records stored", r.lookUp("t", latest).Offset, int64(b.N*len(lines)))
	})
}

func BenchmarkFetch(b *testing.B) {
	forEachBatchSize(b, func(b *testing.B, r *rig, lines []string) {
		req := produceRequest("t", batch(lines...).Bytes())
		req.Acks = 1
		for range 10_000 / len(lines) {
			r.ask(req)
		}
		r.produce("t", batch("waits for the fsync"))
		b.SetBytes(int64(len(r.fetch("t", 2500).RecordBatches)))
		exchange(b, r, fetchRequest("t", 2500), 1)
	})
}

// BenchmarkTransaction commits one record after another, each in a transaction of its own.
func BenchmarkTransaction(b *testing.B) {
	r := start(b)
	r.create("t")
	p := r.newTxnProducer("p")
	for b.Loop() {
		p.write(r.conn, "t", "a")
		expectCode(b, "the commit", p.end(true), nil)
	}
}
