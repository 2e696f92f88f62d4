// Package deflate compresses the records of a Kafka batch, in the framings that Kafka writes.
package deflate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is the compression of a batch's records.
type Codec uint8

// The codecs, numbered as in a batch's attributes.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// XerialMagic begins the framing in which Java's clients write Snappy.
const XerialMagic = "\x82SNAPPY\x00"

const xerialBlockBytes = 32 << 10

// Deflater reuses its encoders. The zero value is ready for one goroutine's use.
type Deflater struct {
	gzip *gzip.Writer
	lz4  *lz4.Writer
	zstd *zstd.Encoder
}

// Append appends the compressed form of plain to out.
func (d *Deflater) Append(out []byte, codec Codec, plain []byte) (_ []byte, err error) {
	switch codec {
	case Uncompressed:
		return append(out, plain...), nil
	case Gzip:
		if d.gzip == nil {
			d.gzip = gzip.NewWriter(nil)
		}
		return stream(out, d.gzip, plain)
	case Snappy:
		return appendXerial(out, plain), nil
	case LZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewWriter(nil)
			if err := d.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
				return nil, err
			}
		}
		return stream(out, d.lz4, plain)
	}
	if d.zstd == nil {
		if d.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true)); err != nil {
			return nil, err
		}
	}
	return d.zstd.EncodeAll(plain, out), nil
}

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

func stream(out []byte, e encoder, plain []byte) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	e.Reset(buffer)
	_, err := e.Write(plain)
	err = errors.Join(err, e.Close())
	return buffer.Bytes(), err
}

func appendXerial(out, plain []byte) []byte {
	out = append(append(out, XerialMagic...), 0, 0, 0, 1, 0, 0, 0, 1) // its version, and the oldest that reads it
	var block []byte
	for piece := range slices.Chunk(plain, xerialBlockBytes) {
		block = snappy.Encode(block[:cap(block)], piece)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}
