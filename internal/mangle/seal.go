package mangle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seals rewrite checksums in place, one for each way that docs/formats has. They report whether they found any.
var seals = []func([]byte) bool{
	sealEntries, sealHeading, sealEnd(binary.BigEndian), sealEnd(binary.LittleEndian), sealRows,
}

// sealLike gives data the kind of checksum that original has.
func sealLike(original, data []byte) []byte {
	for _, seal := range seals {
		if probe := bytes.Clone(original); seal(probe) && bytes.Equal(probe, original) {
			seal(data)
			break
		}
	}
	return data
}

func sealEnd(order binary.ByteOrder) func([]byte) bool {
	return func(data []byte) bool {
		end := len(data) - crc32.Size
		if end > 0 {
			order.PutUint32(data[end:], crc32.Checksum(data[:end], castagnoli))
		}
		return end > 0
	}
}

// sealRows is for a segment's index and aborts.
func sealRows(data []byte) (found bool) {
	const rowBytes = 36
	for ; len(data) >= rowBytes; data = data[rowBytes:] {
		found = sealEnd(binary.BigEndian)(data[:rowBytes])
	}
	return found
}

// sealHeading is for a source's cursor.
func sealHeading(data []byte) bool {
	heading, body, _ := bytes.Cut(data, []byte("\n"))
	_, sum, found := bytes.Cut(heading, []byte(" crc32c "))
	copy(sum, fmt.Sprintf("%08x", crc32.Checksum(body, castagnoli)))
	return found
}

// sealEntries is for a file of a segment log.
func sealEntries(data []byte) (found bool) {
	const sumAt = 24
	for {
		size, n := binary.Uvarint(data)
		if n <= 0 || size < sumAt+crc32.Size || size > uint64(len(data)-n) {
			return found
		}
		entry := data[n : n+int(size)]
		sum := crc32.Update(crc32.Checksum(entry[:sumAt], castagnoli), castagnoli, entry[sumAt+crc32.Size:])
		binary.LittleEndian.PutUint32(entry[sumAt:], sum)
		data, found = data[n+len(entry):], true
	}
}
