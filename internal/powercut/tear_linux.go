package powercut

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// sectorBytes is the unit that a disk overwrites whole or not at all.
const sectorBytes = 512

// tear returns what a cut may leave of a file that held synced at its last fsync, and holds present
// now. A byte that is the same in both is never harmed.
func tear(synced, present []byte, random *rand.Rand) []byte {
	if bytes.Equal(synced, present) {
		return synced
	}
	shared := min(len(synced), len(present))
	left := slices.Clone(synced)
	for start := 0; start < shared; start += sectorBytes {
		if random.IntN(2) == 0 {
			copy(left[start:], present[start:min(start+sectorBytes, shared)])
		}
	}
	if len(present) > shared {
		return append(left, tearTail(present[shared:], random)...)
	}
	if random.IntN(2) == 0 { // a truncation has reached the disk
		return left[:shared]
	}
	return left
}

// tearTail returns appended bytes whole, cut short, cut and padded with zeros, or with a hole.
func tearTail(tail []byte, random *rand.Rand) []byte {
	tail = slices.Clone(tail)
	at := random.IntN(len(tail))
	switch random.IntN(4) {
	case 0:
		return tail[:at]
	case 1:
		clear(tail[at:])
	case 2:
		clear(tail[at : at+1+random.IntN(len(tail)-at)])
	}
	return tail
}
