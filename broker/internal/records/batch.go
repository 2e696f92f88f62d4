// Package records reads, checks and stamps Kafka record batches (format 2) in place, and takes records
// out of them for compaction.
package records

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Where the fields of a batch's header begin. The CRC covers all from the attributes on.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// HeaderBytes is the size of a batch without records.
	HeaderBytes = 61
)

// The bits of a batch's attributes.
const (
	codecMask        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

const magic = 2

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one record batch as it is on the wire and on disk. It has at least HeaderBytes.
type Batch []byte

// BaseOffset returns the first offset that the batch covers.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// EndOffset returns the offset after the last that the batch covers.
func (b Batch) EndOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) + 1 }

// LastOffsetDelta returns the distance from the first offset, or sequence number, to the last.
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }

// LeaderEpoch returns the epoch of the leader that stored the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// MaxTimestamp returns the latest timestamp in the batch, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch returns the epoch of an idempotent producer.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence returns an idempotent producer's number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// HasAppendTime reports whether MaxTimestamp is the broker's time, and stands for every record's.
func (b Batch) HasAppendTime() bool { return b.attributes()&appendTimeBit != 0 }

// Count returns the number of records, which compaction may have left below the number of offsets.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// IsFiller reports whether the batch says nothing but that its offsets are taken.
func (b Batch) IsFiller() bool { return b.Count() == 0 && b.ProducerID() < 0 }

// HasGaps reports whether some of the batch's offsets have no record.
func (b Batch) HasGaps() bool { return b.Count() <= b.LastOffsetDelta() }

// DeleteHorizon returns when the batch's tombstones may go, in Unix milliseconds, or NoHorizon.
func (b Batch) DeleteHorizon() int64 {
	if b.attributes()&deleteHorizonBit == 0 {
		return NoHorizon
	}
	return b.int64At(baseTimestampAt)
}

// Stamp gives the batch its place in a partition. Neither field is under the CRC.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b[baseOffsetAt:], uint64(baseOffset))
	binary.BigEndian.PutUint32(b[leaderEpochAt:], uint32(leaderEpoch))
}

// Filler returns a batch without records that moves a consumer from offset towards end, over
// offsets that hold nothing.
func Filler(offset, end int64, leaderEpoch int32) Batch {
	b := make(Batch, HeaderBytes)
	b.Stamp(offset, leaderEpoch)
	binary.BigEndian.PutUint32(b[lengthAt:], HeaderBytes-leaderEpochAt)
	b[magicAt] = magic
	binary.BigEndian.PutUint32(b[lastOffsetDeltaAt:], uint32(min(end-offset, math.MaxInt32)-1))
	for i := baseTimestampAt; i < countAt; i++ {
		b[i] = 0xff // -1: no timestamps and no producer
	}
	b.seal()
	return b
}

func (b Batch) attributes() uint16   { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) checksum() uint32     { return crc32.Checksum(b[attributesAt:], castagnoli) }
func (b Batch) seal()                { binary.BigEndian.PutUint32(b[crcAt:], b.checksum()) }

func (b Batch) setAttributes(bits uint16) { binary.BigEndian.PutUint16(b[attributesAt:], bits) }
func (b Batch) putInt32(at int, n int32)  { binary.BigEndian.PutUint32(b[at:], uint32(n)) }
func (b Batch) putInt64(at int, n int64)  { binary.BigEndian.PutUint64(b[at:], uint64(n)) }

func (b Batch) setMaxTimestamp(timestamp int64, attributes uint16) {
	b.putInt64(maxTimestampAt, timestamp)
	b.setAttributes(b.attributes() | attributes)
	b.seal()
}
