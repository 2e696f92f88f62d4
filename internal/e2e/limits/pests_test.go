//go:build linux

package limits

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	mib             = 1 << 20
	maxRequestBytes = 100 * mib
	maxEntries      = 40_000
)

// pest is a kind of bad client. Each of its connections acts once, and is then made anew.
type pest struct {
	count int
	act   func(context.Context, net.Conn)
}

// pests also returns the number of codecs whose bomb has had no answer yet.
func pests(t *testing.T) ([]pest, *atomic.Int32) {
	zeros := make([]byte, maxRequestBytes)
	fetch := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxBytes: 50 * mib, Topics: []kmsg.FetchRequestTopic{
		{Topic: bulkTopic, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 50 * mib}}},
	}}
	wide := make([]kmsg.FetchRequestTopicPartition, maxEntries-1)
	for i := range wide {
		wide[i].FetchOffset = bulkBatches
	}
	widePoll := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxWaitMillis: 60_000, MinBytes: 1, MaxBytes: mib, Topics: []kmsg.FetchRequestTopic{{Topic: bulkTopic, Partitions: wide}}}
	wideProduce := &kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: bulkTopic, Partitions: make([]kmsg.ProduceRequestTopicPartition, maxEntries-1)},
	}}
	all := []pest{
		{stalledCount / 4, sendAndWait()},                                                    // silent
		{stalledCount / 4, sendAndWait([]byte{0, 0})},                                        // stalled in a length
		{stalledCount / 4, sendAndWait(length(16<<10), zeros[:16_000])},                      // stalled in a small request
		{stalledCount / 4, sendAndWait(length(mib), zeros[:20_000])},                         // stalled in a large request
		{4, func(_ context.Context, conn net.Conn) { _, _ = conn.Write(frame(fetch)[:30]) }}, // truncated
		{2, sendAndWait(length(1<<31 - 1))},                                                  // over the limit
		{50, sendAndWait(length(maxRequestBytes))},                                           // a huge length alone
		{20, trickle(length(maxRequestBytes), zeros[:8*mib])},                                // a huge request, trickled
		{20, trickle(length(2*mib), zeros[:2*mib-1000])},                                     // a usual request, trickled
		{1, sendAndWait(length(maxRequestBytes), zeros)},                                     // a huge request of zeros
		{4, sendAndWait(hugeCount())},                                                        // a huge count
		{20, trickle(bytes.Repeat(frame(fetch), 20))},                                        // fetching and not reading
		{20, sendAndWait(frame(widePoll))},                                                   // wide long polls
		{4, trickle(bytes.Repeat(frame(wideProduce), 128))},                                  // wide produces, not reading
	}
	unanswered := new(atomic.Int32)
	for codec, records := range bombs(t) {
		all = append(all, tooLarge(t, unanswered, 1, int16(codec+1), records))
	}
	return all, unanswered
}

// largePests send requests near either end of what takes the largest pooled buffer.
func largePests(t *testing.T) ([]pest, *atomic.Int32) {
	zeros, unanswered := make([]byte, 31*mib), new(atomic.Int32)
	return []pest{tooLarge(t, unanswered, 2, 0, zeros[:17*mib]), tooLarge(t, unanswered, 2, 0, zeros)}, unanswered
}

// tooLarge sends a batch that must be refused, and counts in unanswered until its first answer.
func tooLarge(t *testing.T, unanswered *atomic.Int32, count int, codec int16, records []byte) pest {
	unanswered.Add(1)
	answered := sync.OnceFunc(func() { unanswered.Add(-1) })
	request := frame(produce(bulkTopic, codec, records))
	return pest{count, func(_ context.Context, conn net.Conn) {
		var size int32
		if _, err := conn.Write(request); err != nil || binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		reply, resp := make([]byte, size), kmsg.ProduceResponse{Version: 8}
		if _, err := io.ReadFull(conn, reply); err != nil {
			return
		}
		if answered(); resp.ReadFrom(reply[4:]) != nil || resp.Topics[0].Partitions[0].ErrorCode != kerr.MessageTooLarge.Code {
			t.Errorf("%d bytes of codec %d got %+v", len(records), codec, resp)
		}
	}}
}

func length(size uint32) []byte { return binary.BigEndian.AppendUint32(nil, size) }

func frame(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }

// hugeCount declares a topic for each byte that follows, which is as many as a decoder would believe.
func hugeCount() []byte {
	const count, headerEnd = 2*mib - 100, 14
	body := slices.Concat(frame(&kmsg.CreateTopicsRequest{})[4:headerEnd], length(count), make([]byte, count))
	return append(length(uint32(len(body))), body...)
}

// sendAndWait returns when the broker answers or hangs up.
func sendAndWait(parts ...[]byte) func(context.Context, net.Conn) {
	return func(_ context.Context, conn net.Conn) {
		buffers := net.Buffers(slices.Clone(parts))
		if _, err := buffers.WriteTo(conn); err == nil {
			_, _ = conn.Read(make([]byte, 1))
		}
	}
}

// trickle goes on with a byte now and then, until the broker hangs up. It reads nothing.
func trickle(parts ...[]byte) func(context.Context, net.Conn) {
	return func(ctx context.Context, conn net.Conn) {
		buffers := net.Buffers(slices.Clone(parts))
		for _, err := buffers.WriteTo(conn); err == nil && pause(ctx, time.Second); {
			_, err = conn.Write([]byte{0})
		}
	}
}

func pause(ctx context.Context, gap time.Duration) (goOn bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(gap):
		return true
	}
}

// bombs returns records that fit a batch and decompress to far more than they may, by gzip, snappy, LZ4 and zstd.
func bombs(t *testing.T) [][]byte {
	zeros := make([]byte, mib)
	compress := func(count int, newWriter func(io.Writer) io.WriteCloser) []byte {
		var out bytes.Buffer
		w := newWriter(&out)
		for range count {
			_, err := w.Write(zeros)
			must(t, err)
		}
		must(t, w.Close())
		return out.Bytes()
	}
	// Snappy cannot shrink that much, but it can say that it has.
	liar := slices.Concat(binary.AppendUvarint(nil, 1<<30), snappy.Encode(nil, zeros)[3:])
	return [][]byte{
		bytes.Repeat(compress(1, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), 400),
		liar,
		compress(130, func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }),
		compress(300, func(w io.Writer) io.WriteCloser {
			encoder, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
			must(t, err)
			return encoder
		}),
	}
}

// produce returns a request with a batch that declares one record.
func produce(topic string, codec int16, records []byte) *kmsg.ProduceRequest {
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: codec, NumRecords: 1, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: records,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}
