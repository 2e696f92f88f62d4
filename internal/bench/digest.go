package main

import (
	"errors"
	"fmt"
	"hash/maphash"
)

var digestSeed = maphash.MakeSeed()

var errReordered = errors.New("the right lines arrived, but out of order")

// A digest stands for a sequence of lines: their number, content, keys, bounds and order.
type digest struct {
	lines, bytes int
	sum, chain   uint64 // of the lines' hashes; only the chain depends on their order
}

func (d *digest) add(line []byte) { d.addKeyed(nil, line) }

func (d *digest) addKeyed(key, line []byte) {
	d.lines++
	d.bytes += len(line)
	hash := maphash.Bytes(digestSeed, line)
	if key != nil {
		hash = maphash.Comparable(digestSeed, [2]uint64{hash, maphash.Bytes(digestSeed, key)})
	}
	d.sum += hash
	d.chain = maphash.Comparable(digestSeed, [2]uint64{d.chain, hash})
}

func (d *digest) mustEqual(want *digest) error {
	if d.lines != want.lines {
		return fmt.Errorf("%d lines arrived, not %d", d.lines, want.lines)
	}
	if d.sum != want.sum {
		return errors.New("as many lines arrived as were sent, but not the same ones")
	}
	if d.chain != want.chain {
		return errReordered
	}
	return nil
}
