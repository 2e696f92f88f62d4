package records

import (
	"encoding/binary"
)

// NoSequence is the sequence number of a batch that a broker writes in a producer's name.
const NoSequence = -1

// The types of control record, and the size of the value of both.
const (
	abortType        = 0
	commitType       = 1
	markerValueBytes = 6
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	CoordinatorEpoch int32
	Commit           bool
}

// Batch returns the control batch that holds the marker.
func (m Marker) Batch(nowMs int64) Batch {
	kind := byte(abortType)
	if m.Commit {
		kind = commitType
	}
	// Lengths are varints, and so doubled. The key and the value each begin with version 0.
	b := append(Filler(0, 1, -1), 2*16, 0, 0, 0, 2*4, 0, 0, 0, kind, 2*markerValueBytes, 0, 0)
	b = append(binary.BigEndian.AppendUint32(b, uint32(m.CoordinatorEpoch)), 0) // no headers
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b.putInt32(countAt, 1)
	b.putInt64(baseTimestampAt, nowMs)
	b.putInt64(maxTimestampAt, nowMs)
	b.setAttributes(controlBit)
	b.JoinTransaction(m.ProducerID, m.ProducerEpoch)
	return b
}

// Marker reports whether a stored batch is a marker, and returns it.
func (b Batch) Marker() (m Marker, ok bool) {
	if !b.IsControl() {
		return m, false
	}
	c := cursor{data: b[HeaderBytes:]}
	r := c.stored(b)
	if c.bad || len(r.Key) != 4 || r.Key[3] > commitType || len(r.rest) < markerValueBytes+1 {
		return m, false
	}
	epoch := binary.BigEndian.Uint32(r.rest[len(r.rest)-5:]) // before the count of headers
	return Marker{b.ProducerID(), b.ProducerEpoch(), int32(epoch), r.Key[3] == commitType}, true
}

// IsControl reports whether the batch is the broker's, and hidden from applications.
func (b Batch) IsControl() bool { return b.attributes()&controlBit != 0 }

// IsTransactional reports whether the batch is part of a transaction, or its marker.
func (b Batch) IsTransactional() bool { return b.attributes()&transactionalBit != 0 }

// JoinTransaction makes a batch that the broker has built part of a producer's transaction.
func (b Batch) JoinTransaction(producerID int64, epoch int16) {
	b.putInt64(producerIDAt, producerID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	b.putInt32(baseSequenceAt, NoSequence)
	b.setAttributes(b.attributes() | transactionalBit)
	b.seal()
}
