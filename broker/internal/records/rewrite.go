package records

import (
	"encoding/binary"
	"fmt"

	"github.com/millrace/millrace/internal/deflate"
)

// NoHorizon is the delete horizon of a batch that has none.
const NoHorizon = -1

// Record is one record of a stored batch.
type Record struct {
	Offset    int64
	Timestamp int64  // the producer's
	Key       []byte // nil if it has none
	Tombstone bool   // its value is null

	attributes byte
	rest       []byte // all that follows the timestamp
}

// Rewriter takes records out of stored batches. It is for one goroutine, and what it returns is valid
// until its next call. The zero value is ready to use.
type Rewriter struct {
	inflater
	deflater deflate.Deflater
	kept     []byte
	out      Batch
}

// Each passes b's records to visit, until that returns false.
func (w *Rewriter) Each(b Batch, visit func(Record) bool) error {
	plain, err := w.open(b)
	if err != nil {
		return err
	}
	return eachRecord(b, plain, visit)
}

// Filter returns b with only the records that keep accepts, and whether that differs from b. It still
// covers the same offsets and sequence numbers. If it has tombstones or a marker, and no delete horizon, it
// gets horizonMs, which may be NoHorizon. keep may be asked twice about a record.
func (w *Rewriter) Filter(b Batch, keep func(Record) bool, horizonMs int64) (_ Batch, changed bool, err error) {
	plain, err := w.open(b)
	if err != nil {
		return nil, false, err
	}
	count, latest, tombstones := int32(0), int64(NoTimestamp), false
	err = eachRecord(b, plain, func(r Record) bool {
		if keep(r) {
			count, latest, tombstones = count+1, max(latest, r.Timestamp), tombstones || r.Tombstone || b.IsControl()
		}
		return true
	})
	stamp := tombstones && horizonMs != NoHorizon && b.DeleteHorizon() == NoHorizon
	if err != nil || count == b.Count() && !stamp {
		return b, false, err
	}
	w.out = append(w.out[:0], b[:HeaderBytes]...)
	w.out.putInt32(countAt, count)
	if !b.HasAppendTime() || count == 0 {
		w.out.putInt64(maxTimestampAt, latest)
	}
	if stamp { // as in Kafka, it takes the place of the timestamp from which the records' own are counted
		w.out.putInt64(baseTimestampAt, horizonMs)
		w.out.setAttributes(b.attributes() | deleteHorizonBit)
	}
	err = w.fill(b, plain, keep)
	return w.out, true, err
}

// fill puts the records of b that are kept behind the header in out.
func (w *Rewriter) fill(b Batch, plain []byte, keep func(Record) bool) (err error) {
	w.kept = w.kept[:0]
	_ = eachRecord(b, plain, func(r Record) bool { // Filter has been through them
		if keep(r) {
			w.kept = r.appendTo(w.kept, w.out.int64At(baseTimestampAt))
		}
		return true
	})
	// A horizon lengthens the records, perhaps beyond what may be decompressed.
	if len(w.kept) == 0 || len(w.kept) > MaxDecompressedBytes {
		w.out.setAttributes(w.out.attributes() &^ codecMask)
	}
	if w.out, err = w.deflater.Append(w.out, w.out.Codec(), w.kept); err != nil {
		return fmt.Errorf("compress the batch at offset %d: %w", b.BaseOffset(), err)
	}
	w.out.putInt32(lengthAt, int32(len(w.out)-leaderEpochAt))
	w.out.seal()
	return nil
}

func (w *Rewriter) open(b Batch) ([]byte, error) {
	if b.Codec() == Uncompressed {
		return b[HeaderBytes:], nil
	}
	if err := w.inflate(b.Codec(), b[HeaderBytes:], MaxDecompressedBytes); err != nil {
		return nil, fmt.Errorf("decompress the batch at offset %d: %w", b.BaseOffset(), err)
	}
	return w.plain, nil
}

func eachRecord(b Batch, plain []byte, visit func(Record) bool) error {
	for c := (cursor{data: plain}); c.at < len(plain); {
		r := c.stored(b)
		if c.bad {
			return fmt.Errorf("the batch at offset %d has a malformed record", b.BaseOffset())
		}
		if !visit(r) {
			break
		}
	}
	return nil
}

// stored reads the next record of b.
func (c *cursor) stored(b Batch) (r Record) {
	length := c.varint32()
	start := c.at
	if c.skip(length); c.bad || length == 0 {
		c.bad = true
		return r
	}
	fields := cursor{data: c.data[start:c.at], at: 1}
	r.attributes = fields.data[0]
	r.Timestamp = b.int64At(baseTimestampAt) + fields.varint(binary.MaxVarintLen64)
	r.rest = fields.data[fields.at:]
	r.Offset = b.BaseOffset() + fields.varint32()
	if keyBytes := fields.varint32(); keyBytes != -1 {
		keyAt := fields.at
		fields.skip(keyBytes)
		r.Key = fields.data[keyAt:fields.at]
	}
	r.Tombstone = fields.varint32() == -1
	c.bad = fields.bad
	return r
}

func (r Record) appendTo(data []byte, baseTimestamp int64) []byte {
	var room [1 + binary.MaxVarintLen64]byte
	head := binary.AppendVarint(append(room[:0], r.attributes), r.Timestamp-baseTimestamp)
	data = binary.AppendVarint(data, int64(len(head)+len(r.rest)))
	return append(append(data, head...), r.rest...)
}
