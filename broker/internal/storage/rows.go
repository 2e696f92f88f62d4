package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"

	"github.com/millrace/millrace/internal/durable"
)

// row is an element of a file that is searched on disk, and so has a checksum of its own.
type row [4]int64

const rowBytes = 4*8 + crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendRow(data []byte, r row) []byte {
	start := len(data)
	for _, field := range r {
		data = binary.BigEndian.AppendUint64(data, uint64(field))
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data[start:], castagnoli))
}

func decodeRow(data []byte) (r row, whole bool) {
	const crcAt = rowBytes - crc32.Size
	for i := range r {
		r[i] = int64(binary.BigEndian.Uint64(data[8*i:]))
	}
	return r, crc32.Checksum(data[:crcAt], castagnoli) == binary.BigEndian.Uint32(data[crcAt:])
}

// writeRows puts encoded rows after the first so many. The caller syncs the directory.
func writeRows(path string, after int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, durable.FileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, after*rowBytes)
	return errors.Join(err, file.Sync(), file.Close())
}
