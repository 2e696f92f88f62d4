package main

import (
	"errors"
	"fmt"
	"hash/maphash"
)

var digestSeed = maphash.MakeSeed()

// A digest stands for a sequence of lines: their number, content, bounds and order.
type digest struct {
	lines, bytes int
	hash         uint64
}

func (d *digest) add(line []byte) {
	d.lines++
	d.bytes += len(line)
	d.hash = maphash.Comparable(digestSeed, [2]uint64{d.hash, maphash.Bytes(digestSeed, line)})
}

func (d *digest) mustEqual(want *digest) error {
	if d.lines != want.lines {
		return fmt.Errorf("%d lines arrived, not %d", d.lines, want.lines)
	}
	if d.hash != want.hash {
		return errors.New("as many lines arrived as were sent, but changed or out of order")
	}
	return nil
}
