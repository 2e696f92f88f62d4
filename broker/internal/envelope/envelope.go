// Package envelope gives a small piece of stored data a kind, a version and a checksum:
//
//	| magic (4) | version (2) | payload | CRC-32C of all before it (4) |
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	magicBytes  = 4
	headerBytes = magicBytes + 2
)

// Why Unwrap fails. Damaged data may be rebuilt; newer data must be left alone.
var (
	ErrDamaged = errors.New("its checksum or its magic number is wrong")
	ErrNewer   = errors.New("a newer release wrote it")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Format is one kind of data, at the version that this release writes.
type Format struct {
	Magic   string // four bytes
	Version uint16
}

// Wrap returns payload in its envelope.
func (f Format) Wrap(payload []byte) []byte {
	data := make([]byte, 0, headerBytes+len(payload)+crc32.Size)
	data = binary.BigEndian.AppendUint16(append(data, f.Magic...), f.Version)
	data = append(data, payload...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// VersionOf returns the version of data that Unwrap accepts.
func VersionOf(data []byte) uint16 { return binary.BigEndian.Uint16(data[magicBytes:]) }

// Unwrap returns the payload, which shares data's bytes.
func (f Format) Unwrap(data []byte) ([]byte, error) {
	end := len(data) - crc32.Size
	if end < headerBytes || string(data[:magicBytes]) != f.Magic ||
		crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, ErrDamaged
	}
	if version := VersionOf(data); version > f.Version {
		return nil, fmt.Errorf("%w: its format is version %d, and this release reads up to %d", ErrNewer, version, f.Version)
	}
	return data[headerBytes:end], nil
}
