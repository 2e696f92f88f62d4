package file

import (
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// compression is a value of that attribute. A file holds one compressed stream, which is flushed to a
// block's end for each fsync. So a few bytes that need no encoder make any such prefix a valid file.
type compression string

const (
	uncompressed compression = "none"
	gzipped      compression = "gzip"
	zstandard    compression = "zstd"
)

// zstdWindowBytes keeps the encoder of each open file small.
const zstdWindowBytes = 256 << 10

var suffixes = map[compression]string{gzipped: ".gz", zstandard: ".zst"}

type encoder interface {
	io.Writer
	Flush() error
}

type unencoded struct{ io.Writer }

func (unencoded) Flush() error { return nil }

func (c compression) newEncoder(to io.Writer) (encoder, error) {
	switch c {
	case gzipped:
		return gzip.NewWriter(to), nil
	case zstandard:
		// A frame's checksum could not be carried on after a crash.
		return zstd.NewWriter(to, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindowBytes), zstd.WithLowerEncoderMem(true))
	}
	return unencoded{to}, nil
}

// trailer ends a flushed stream of this text with an empty last block and, for gzip, the text's sum and length.
func (c compression) trailer(textBytes int64, sum uint32) []byte {
	switch c {
	case gzipped:
		end := binary.LittleEndian.AppendUint32([]byte{1, 0, 0, 0xff, 0xff}, sum)
		return binary.LittleEndian.AppendUint32(end, uint32(textBytes))
	case zstandard:
		return []byte{1, 0, 0}
	}
	return nil
}
