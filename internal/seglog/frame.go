package seglog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// An entry on disk. The prefix is tidwall/wal's; the rest is what that library takes for data.
//
//	prefix   | marker | length | index | synced | crc | data
//	uvarint  | 4      | 4      | 8     | 8      | 4   | length
//
// The marker is random for each log. It lets recovery search for the next entry past damage, and
// salts the CRC, so that data which looks like an entry is not taken for one.
const (
	lengthAt    = 4
	indexAt     = 8
	syncedAt    = 16
	crcAt       = 24
	headerBytes = 28

	// MaxEntryBytes is the most data that one entry holds.
	MaxEntryBytes = 256 << 20

	readAheadBytes = 32 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type marker [4]byte

// header is an entry without its prefix and its data.
type header [headerBytes]byte

// newHeader returns the header of the data in parts. synced is the last index fsynced so far.
func newHeader(m marker, index, synced uint64, dataBytes int, parts [][]byte) (h header) {
	copy(h[:], m[:])
	binary.LittleEndian.PutUint32(h[lengthAt:], uint32(dataBytes))
	binary.LittleEndian.PutUint64(h[indexAt:], index)
	binary.LittleEndian.PutUint64(h[syncedAt:], synced)
	binary.LittleEndian.PutUint32(h[crcAt:], checksum(h[:], parts...))
	return h
}

func (h header) dataBytes() int { return int(binary.LittleEndian.Uint32(h[lengthAt:])) }

func checksum(head []byte, data ...[]byte) uint32 {
	sum := crc32.Checksum(head[:crcAt], castagnoli)
	for _, part := range data {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

func prefixBytes(frameBytes int) int64 {
	var prefix [binary.MaxVarintLen64]byte
	return int64(binary.PutUvarint(prefix[:], uint64(frameBytes)))
}

// frame is a whole entry that a scanner found.
type frame struct {
	start, end    int64 // in the file, with the prefix
	index, synced uint64
	data          []byte // valid until the scanner's next call
	badPrefix     bool   // the entry is whole, but the library could not find it
}

// scanner finds the whole entries in the first end bytes of a file.
type scanner struct {
	file   *os.File
	end    int64
	marker marker

	buffer   []byte
	bufferAt int64
}

// next returns the first whole entry at or after offset whose index is at least minIndex.
func (s *scanner) next(offset int64, minIndex uint64) (frame, bool, error) {
	if f, found, err := s.at(offset); err != nil || found && f.index >= minIndex {
		return f, found, err
	}
	for from := offset + 1; ; {
		window, err := s.read(from, readAheadBytes)
		if err != nil || len(window) < headerBytes {
			return frame{}, false, err
		}
		i := bytes.Index(window, s.marker[:])
		if i < 0 {
			from += int64(len(window) - len(s.marker) + 1)
			continue
		}
		f, found, err := s.marked(from + int64(i))
		if err != nil || found && f.index >= minIndex {
			f.badPrefix = f.start <= offset
			f.start = max(f.start, offset)
			return f, found, err
		}
		from += int64(i) + 1
	}
}

// at returns the entry whose prefix begins at offset, if it is whole.
func (s *scanner) at(offset int64) (frame, bool, error) {
	head, err := s.read(offset, binary.MaxVarintLen32)
	frameBytes, n := binary.Uvarint(head)
	if err != nil || n <= 0 {
		return frame{}, false, err
	}
	f, found, err := s.marked(offset + int64(n))
	return f, found && f.start == offset && frameBytes == uint64(headerBytes+len(f.data)), err
}

// marked returns the entry whose marker begins at offset, if it is whole. It ignores the prefix.
func (s *scanner) marked(offset int64) (frame, bool, error) {
	head, err := s.read(offset, headerBytes)
	if err != nil || len(head) < headerBytes || marker(head) != s.marker {
		return frame{}, false, err
	}
	length := int64(binary.LittleEndian.Uint32(head[lengthAt:]))
	if length > MaxEntryBytes || offset+headerBytes+length > s.end {
		return frame{}, false, nil
	}
	frameBytes := headerBytes + int(length)
	whole, err := s.read(offset, frameBytes)
	if err != nil || len(whole) < frameBytes || checksum(whole, whole[headerBytes:]) != binary.LittleEndian.Uint32(whole[crcAt:]) {
		return frame{}, false, err
	}
	return frame{
		start:  offset - prefixBytes(frameBytes),
		end:    offset + int64(frameBytes),
		index:  binary.LittleEndian.Uint64(whole[indexAt:]),
		synced: binary.LittleEndian.Uint64(whole[syncedAt:]),
		data:   whole[headerBytes:frameBytes:frameBytes],
	}, true, nil
}

// read returns n bytes at offset, or fewer at the end.
func (s *scanner) read(offset int64, n int) ([]byte, error) {
	n = int(max(0, min(int64(n), s.end-offset)))
	if from := offset - s.bufferAt; from >= 0 && from+int64(n) <= int64(len(s.buffer)) {
		return s.buffer[from : from+int64(n)], nil
	}
	// A large entry is read with the header of the next, so that it costs one system call.
	wanted := int(max(0, min(int64(max(n+2*headerBytes, readAheadBytes)), s.end-offset)))
	s.buffer = slices.Grow(s.buffer[:0], wanted)[:wanted]
	got, err := s.file.ReadAt(s.buffer, offset)
	s.buffer, s.bufferAt = s.buffer[:got], offset
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s.buffer[:min(n, got)], nil
}
