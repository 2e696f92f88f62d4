package records

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"runtime"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/buffer"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxInflaters bounds the batches that are decompressed at once, and so their memory.
const maxInflaters = 4

// Inspector looks inside batches. It is safe for concurrent use.
type Inspector struct {
	inflaters chan *inflater
	large     *buffer.Pool // lends to one batch at a time that is too much for those
}

// NewInspector returns an Inspector.
func NewInspector() *Inspector {
	in := &Inspector{make(chan *inflater, min(runtime.GOMAXPROCS(0), maxInflaters)), buffer.NewPool(MaxDecompressedBytes)}
	for range cap(in.inflaters) {
		in.inflaters <- new(inflater)
	}
	return in
}

// Rules are what a topic asks of a produced batch. Times are in Unix milliseconds.
type Rules struct {
	MaxBytes    int64
	AppendTime  bool // stamp the batch with NowMs in place of the producer's times
	NeedKeys    bool
	NowMs       int64
	MaxBeforeMs int64 // how far from NowMs a producer's timestamp may lie
	MaxAfterMs  int64
}

// Admit checks that data is one batch that every consumer can read, and makes its header's
// timestamp true. The result shares data's bytes.
func (in *Inspector) Admit(data []byte, rules Rules) (Batch, error) {
	if err := checkFraming(data, rules.MaxBytes); err != nil {
		return nil, err
	}
	b := Batch(data)
	if err := checkHeader(b); err != nil {
		return nil, err
	}
	var times span
	err := in.withRecords(b, func(plain []byte) (err error) {
		times, err = checkRecords(b, plain, rules.NeedKeys)
		return err
	})
	if err != nil {
		return nil, err
	}
	if rules.AppendTime {
		b.setMaxTimestamp(rules.NowMs, appendTimeBit)
		return b, nil
	}
	if err := checkTimes(b, times, rules); err != nil {
		return nil, err
	}
	if b.MaxTimestamp() != times.latest {
		b.setMaxTimestamp(times.latest, 0)
	}
	return b, nil
}

// FirstAtOrAfter finds the first record of a stored batch whose timestamp is at least target,
// and whose offset is at least from. The offset is -1 if there is none.
func (in *Inspector) FirstAtOrAfter(b Batch, from, target int64) (offset, timestamp int64, err error) {
	offset, timestamp = -1, NoTimestamp
	if b.MaxTimestamp() < target {
		return offset, timestamp, nil
	}
	err = in.withRecords(b, func(plain []byte) error {
		return eachRecord(b, plain, func(r Record) bool {
			if t := b.timestampOf(r); t >= target && r.Offset >= from {
				offset, timestamp = r.Offset, t
			}
			return offset < 0
		})
	})
	return offset, timestamp, err
}

// LatestFrom returns the latest timestamp of a stored batch's records from an offset on.
func (in *Inspector) LatestFrom(b Batch, from int64) (int64, error) {
	if b.BaseOffset() >= from {
		return b.MaxTimestamp(), nil
	}
	latest := int64(NoTimestamp)
	err := in.withRecords(b, func(plain []byte) error {
		return eachRecord(b, plain, func(r Record) bool {
			if r.Offset >= from {
				latest = max(latest, b.timestampOf(r))
			}
			return true
		})
	})
	return latest, err
}

// timestampOf returns the timestamp that consumers see.
func (b Batch) timestampOf(r Record) int64 {
	if b.HasAppendTime() {
		return b.MaxTimestamp()
	}
	return r.Timestamp
}

// withRecords lends b's records, decompressed, to use.
func (in *Inspector) withRecords(b Batch, use func(plain []byte) error) error {
	if b.Codec() == Uncompressed {
		return use(b[HeaderBytes:])
	}
	f := <-in.inflaters
	release := func() {
		f.shrink()
		in.inflaters <- f
	}
	err := f.inflate(b.Codec(), b[HeaderBytes:], usualPlainBytes)
	if errors.Is(err, errTooLarge) {
		release()
		room, _ := in.large.Get(context.Background(), MaxDecompressedBytes+1) // it fails only with its context
		f, release = &inflater{plain: room.Bytes}, room.Release
		err = f.inflate(b.Codec(), b[HeaderBytes:], MaxDecompressedBytes)
	}
	defer release()
	switch {
	case errors.Is(err, errTooLarge):
		return refusal.New(kerr.MessageTooLarge, "the batch decompresses to more than the limit of %d bytes", MaxDecompressedBytes)
	case err != nil:
		return refusal.New(kerr.InvalidRecord, "the batch's records do not decompress: %v", err)
	}
	return use(f.plain)
}

func checkFraming(data []byte, maxBytes int64) error {
	if len(data) > magicAt && data[magicAt] != magic {
		return refusal.New(kerr.InvalidRecord, "the batch has record format %d; only format 2 (Kafka 0.11 and later) is stored", data[magicAt])
	}
	if len(data) < HeaderBytes {
		return refusal.New(kerr.InvalidRecord, "%d bytes are too few for a record batch", len(data))
	}
	switch declared := int64(Batch(data).int32At(lengthAt)) + leaderEpochAt; {
	case declared < HeaderBytes:
		return refusal.New(kerr.CorruptMessage, "the batch declares %d bytes, fewer than its header takes", declared)
	case declared != int64(len(data)):
		return refusal.New(kerr.InvalidRecord, "a partition takes exactly one batch per request, but its batch declares %d of the %d bytes sent", declared, len(data))
	case declared > maxBytes:
		return refusal.New(kerr.MessageTooLarge, "the batch has %d bytes, and max.message.bytes is %d", declared, maxBytes)
	}
	return nil
}

func checkHeader(b Batch) error {
	count := b.int32At(countAt)
	switch {
	case b.checksum() != binary.BigEndian.Uint32(b[crcAt:]):
		return refusal.New(kerr.CorruptMessage, "the batch's CRC does not match its content")
	case b.Codec() > Zstd:
		return refusal.New(kerr.UnsupportedCompressionType, "the batch has the unknown codec %d", b.Codec())
	case b.attributes()&(controlBit|deleteHorizonBit) != 0:
		return refusal.New(kerr.InvalidRecord, "only a broker may write a control batch or set a delete horizon")
	case b.IsTransactional() && b.ProducerID() < 0:
		return refusal.New(kerr.InvalidRecord, "the batch is transactional, but has no producer id")
	case count <= 0 || b.LastOffsetDelta() != count-1:
		return refusal.New(kerr.InvalidRecord, "the batch declares %d records and a last offset delta of %d", count, b.LastOffsetDelta())
	case b.ProducerID() >= 0 && (b.BaseSequence() < 0 || b.ProducerEpoch() < 0):
		return refusal.New(kerr.InvalidRecord, "the batch has a producer id, but a negative sequence number or epoch")
	}
	return nil
}

// span is the range of a batch's timestamps, leaving out records that have none.
type span struct{ earliest, latest int64 }

func checkRecords(b Batch, plain []byte, needKeys bool) (span, error) {
	times := span{math.MaxInt64, NoTimestamp}
	baseTimestamp, count := b.int64At(baseTimestampAt), int64(b.int32At(countAt))
	c := cursor{data: plain}
	for i := range count {
		offsetDelta, timestampDelta := c.record()
		if c.bad {
			return times, refusal.New(kerr.InvalidRecord, "record %d of the batch's %d is malformed or missing", i, count)
		}
		if offsetDelta != i {
			return times, refusal.New(kerr.InvalidRecord, "record %d of the batch has offset delta %d", i, offsetDelta)
		}
		if needKeys && c.keyless {
			// Clients tell this from other bad records by Kafka's words, "without key".
			return times, refusal.New(kerr.InvalidRecord, "a compacted topic takes no record without key, such as number %d of the batch", i)
		}
		if t := baseTimestamp + timestampDelta; t != NoTimestamp {
			times = span{min(times.earliest, t), max(times.latest, t)}
		}
	}
	if c.at != len(plain) {
		return times, refusal.New(kerr.InvalidRecord, "%d bytes follow the batch's last record", len(plain)-c.at)
	}
	return times, nil
}

func checkTimes(b Batch, times span, rules Rules) error {
	switch {
	case b.HasAppendTime():
		return refusal.New(kerr.InvalidTimestamp, "only a broker may set a batch's timestamp type to LogAppendTime")
	case times.earliest < rules.NowMs-rules.MaxBeforeMs:
		return refusal.New(kerr.InvalidTimestamp, "timestamp %d is more than message.timestamp.before.max.ms (%d) before the broker's time, %d", times.earliest, rules.MaxBeforeMs, rules.NowMs)
	case times.latest-rules.NowMs > rules.MaxAfterMs:
		return refusal.New(kerr.InvalidTimestamp, "timestamp %d is more than message.timestamp.after.max.ms (%d) after the broker's time, %d", times.latest, rules.MaxAfterMs, rules.NowMs)
	}
	return nil
}
