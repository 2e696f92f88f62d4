package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/deflate"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	lengthBytes = 4
	// Where a record batch has its length, its CRC, and the first of the bytes that the CRC covers.
	batchLengthAt, crcAt, checkedFrom = 8, 17, 21
	transactionalBatch                = 0x10
	// maxPooledBytes keeps one huge record from pinning its buffer.
	maxPooledBytes = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encoder writes produce requests in Kafka's format. Links share encoders, so that idle ones hold no memory.
type encoder struct {
	*settings
	out      []byte
	plain    []byte // one batch's records, before compression
	sorted   []*chunk
	headers  []event.Header
	deflater deflate.Deflater
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder(s *settings) *encoder {
	e := encoders.Get().(*encoder)
	e.settings = s
	return e
}

func (e *encoder) free() {
	if clear(e.sorted); max(cap(e.out), cap(e.plain)) <= maxPooledBytes {
		encoders.Put(e)
	}
}

// request returns a whole frame, valid until free. head is the frame up to its array of topics.
func (e *encoder) request(head []byte, chunks []*chunk) ([]byte, error) {
	e.sorted = append(e.sorted[:0], chunks...)
	slices.SortFunc(e.sorted, func(a, b *chunk) int { return strings.Compare(a.partition.topic.name, b.partition.topic.name) })
	e.out = kbin.AppendInt32(append(e.out[:0], head...), 0)
	var partitionsAt int
	for i, c := range e.sorted {
		if topic := c.partition.topic.name; i == 0 || topic != e.sorted[i-1].partition.topic.name {
			e.countOne(len(head))
			e.out = kbin.AppendString(e.out, topic)
			partitionsAt, e.out = len(e.out), kbin.AppendInt32(e.out, 0)
		}
		e.countOne(partitionsAt)
		e.out = kbin.AppendInt32(e.out, c.partition.id)
		lengthAt := len(e.out)
		e.out = kbin.AppendInt32(e.out, 0)
		if err := e.appendBatch(c); err != nil {
			return nil, err
		}
		e.setLength(lengthAt)
	}
	e.setLength(0)
	return e.out, nil
}

// countOne adds one to an array's length.
func (e *encoder) countOne(at int) {
	binary.BigEndian.PutUint32(e.out[at:], binary.BigEndian.Uint32(e.out[at:])+1)
}

// setLength fills in a length that covers all that follows it.
func (e *encoder) setLength(at int) {
	binary.BigEndian.PutUint32(e.out[at:], uint32(len(e.out)-at-lengthBytes))
}

func (e *encoder) appendBatch(c *chunk) (err error) {
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(e.Compression),
		ProducerID: c.stamp.ID, ProducerEpoch: c.stamp.Epoch, FirstSequence: c.stamp.sequence,
		LastOffsetDelta: int32(c.records - 1), NumRecords: int32(c.records),
	}
	if e.ExactlyOnce() {
		batch.Attributes |= transactionalBatch
	}
	start := len(e.out)
	e.out = slices.Grow(e.out, c.bytes)[:start+batchOverheadBytes]
	if codec := deflate.Codec(e.Compression); codec == deflate.Uncompressed {
		e.out = e.appendRecords(e.out, c, &batch)
	} else {
		e.plain = e.appendRecords(e.plain[:0], c, &batch)
		if e.out, err = e.deflater.Append(e.out, codec, e.plain); err != nil {
			return err
		}
	}
	batch.AppendTo(e.out[:start]) // into the room that was left for it
	e.setLength(start + batchLengthAt)
	binary.BigEndian.PutUint32(e.out[start+crcAt:], crc32.Checksum(e.out[start+checkedFrom:], castagnoli))
	return nil
}

// appendRecords also sets the batch's times.
func (e *encoder) appendRecords(out []byte, c *chunk, batch *kmsg.RecordBatch) []byte {
	times, now := c.timing, time.Now().UnixMilli()
	times.restamped = times.restamped || e.Timestamp == "now"
	first := times.sentTime(c.runs[0].parcel.millis(c.runs[0].from), now)
	var offsetDelta int32
	var latestDelta int64
	for p, i := range c.all() {
		timeDelta := times.sentTime(p.millis(i), now) - first
		latestDelta = max(latestDelta, timeDelta)
		out = e.appendRecord(out, p, i, timeDelta, offsetDelta)
		offsetDelta++
	}
	batch.FirstTimestamp, batch.MaxTimestamp = first, first+latestDelta
	return out
}

func (e *encoder) appendRecord(out []byte, p *parcel, i int, timeDelta int64, offsetDelta int32) []byte {
	const attributeBytes = 1
	key, value := p.key(i), p.values.Body(i)
	if e.headers = e.headers[:0]; p.headerBytes != nil {
		e.headers = e.recordHeaders(e.headers, p.events, i)
	}
	// A null key's length is as short as an empty one's.
	length := attributeBytes + kbin.VarlongLen(timeDelta) + kbin.VarintLen(offsetDelta) +
		withLength(len(key)) + withLength(len(value)) + kbin.VarintLen(int32(len(e.headers)))
	for _, h := range e.headers {
		length += withLength(len(h.Name)) + withLength(len(h.Value))
	}
	out = append(kbin.AppendVarint(out, int32(length)), 0)
	out = kbin.AppendVarint(kbin.AppendVarlong(out, timeDelta), offsetDelta)
	out = kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, key), value)
	out = kbin.AppendVarint(out, int32(len(e.headers)))
	for _, h := range e.headers {
		out = kbin.AppendVarintString(kbin.AppendVarintString(out, h.Name), h.Value)
	}
	return out
}

func withLength(bytes int) int { return kbin.VarintLen(int32(bytes)) + bytes }
