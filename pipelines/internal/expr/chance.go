package expr

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// compileUUID gives a version 4 UUID. The uuid package would allocate twice for each.
func compileUUID(c *compiler, _ []*node, at hcl.Range) *node {
	c.inputs.Chance = true
	return trustedText(at, func(f *frame) value {
		var id [16]byte
		binary.BigEndian.PutUint64(id[:], rand.Uint64())
		binary.BigEndian.PutUint64(id[8:], rand.Uint64())
		id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
		grown := hex.AppendEncode(f.scratch, id[:4])
		for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			grown = hex.AppendEncode(append(grown, '-'), group)
		}
		return f.keep(grown)
	})
}

func compileRandom(c *compiler, args []*node, at hcl.Range) *node {
	c.inputs.Chance = true
	const tooFew = "random(count) gives 0 to count - 1, so count is a whole number from 1"
	count, empty := c.whole(args[0]), failure(at, tooFew)
	if args[0].constant != nil && count(new(frame)) < 1 {
		return c.errorf(args[0].at, tooFew)
	}
	return &node{kind: kindNumber, at: at, eval: func(f *frame) value {
		if n := count(f); n > 0 {
			return value{number: float64(rand.Int64N(n))}
		}
		return f.fail(empty)
	}}
}

// compileWeighted gives an index into the list, each with a chance in proportion to its weight.
func compileWeighted(c *compiler, args []*node, at hcl.Range) *node {
	c.inputs.Chance = true
	return c.written(args[0], at, func(weights []*node) *node {
		var total float64
		var ends []float64
		for _, weight := range weights {
			if weight = c.as(kindNumber, weight); weight.constant == nil || weight.constant.number < 0 {
				return c.errorf(weight.at, "a weight is a fixed number, from 0")
			}
			total += weight.constant.number
			ends = append(ends, total)
		}
		if total == 0 {
			return c.errorf(args[0].at, "at least one weight must be above 0")
		}
		return &node{kind: kindNumber, at: at, eval: func(*frame) value {
			i, _ := slices.BinarySearch(ends, (1-rand.Float64())*total) // above 0, so a weight of 0 is never drawn
			return value{number: float64(i)}
		}}
	})
}
