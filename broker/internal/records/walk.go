package records

import (
	"encoding/binary"
	"math"
)

// cursor reads the fields of uncompressed records. Once one is malformed, bad stays set.
type cursor struct {
	data []byte
	at   int
	bad  bool

	keyless bool // a record had no key
}

// record steps over one record and checks that its fields fill its declared length exactly.
func (c *cursor) record() (offsetDelta, timestampDelta int64) {
	length := c.varint32()
	start := c.at
	c.skip(1) // attributes
	timestampDelta = c.varint(binary.MaxVarintLen64)
	offsetDelta = c.varint32()
	if c.skipNullable() {
		c.keyless = true
	}
	c.skipNullable() // value
	headers := c.varint32()
	for ; headers > 0 && !c.bad; headers-- {
		c.skip(c.varint32())
		c.skipNullable()
	}
	if headers < 0 || int64(c.at-start) != length {
		c.bad = true
	}
	return offsetDelta, timestampDelta
}

// varint32 refuses the overlong encodings on which Java's consumer would stop for good.
func (c *cursor) varint32() int64 {
	value := c.varint(binary.MaxVarintLen32)
	if value > math.MaxInt32 {
		c.bad = true
	}
	return value
}

func (c *cursor) varint(maxBytes int) int64 {
	var zigzag uint64
	for i := 0; i < maxBytes && c.at < len(c.data); i++ {
		next := c.data[c.at]
		c.at++
		zigzag |= uint64(next&0x7f) << (7 * uint(i) & 63)
		if next < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
	c.bad = true
	return 0
}

func (c *cursor) skipNullable() (null bool) {
	length := c.varint32()
	if length != -1 {
		c.skip(length)
	}
	return length == -1
}

func (c *cursor) skip(length int64) {
	if length < 0 || length > int64(len(c.data)-c.at) {
		c.bad = true
		return
	}
	c.at += int(length)
}
