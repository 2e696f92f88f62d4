package records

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

// MaxDecompressedBytes is the limit on the records of one compressed batch.
const MaxDecompressedBytes = 64 << 20

const (
	keptBytes = 4 << 20 // an inflater holds on to no larger buffer between batches
	// zstd's highest level declares this window when it streams, however little it then writes.
	maxZstdWindowBytes = 128 << 20
	xerialHeaderBytes  = 16
)

var (
	errTooLarge = errors.New("too large")
	xerialMagic = []byte("\x82SNAPPY\x00")
)

// inflater decompresses one batch at a time into plain, and reuses its decoders.
type inflater struct {
	plain  []byte
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (f *inflater) inflate(codec Codec, compressed []byte) error {
	f.plain = f.plain[:0]
	f.source.Reset(compressed)
	switch codec {
	case Gzip:
		if err := f.gzip.Reset(&f.source); err != nil {
			return err
		}
		return f.drain(&f.gzip)
	case Snappy:
		return f.inflateSnappy(compressed)
	case LZ4:
		if f.lz4 == nil {
			f.lz4 = lz4.NewReader(nil)
		}
		f.lz4.Reset(&f.source)
		return f.drain(f.lz4)
	default:
		return f.inflateZstd(compressed)
	}
}

func (f *inflater) shrink() {
	f.source.Reset(nil)
	if cap(f.plain) > keptBytes {
		f.plain, f.zstd = nil, nil
	}
}

func (f *inflater) drain(r io.Reader) error {
	for {
		if len(f.plain) == cap(f.plain) {
			size := min(max(2*len(f.plain), 64<<10), MaxDecompressedBytes+1)
			f.plain = append(make([]byte, 0, size), f.plain...)
		}
		n, err := r.Read(f.plain[len(f.plain):cap(f.plain)])
		f.plain = f.plain[:len(f.plain)+n]
		switch {
		case len(f.plain) > MaxDecompressedBytes:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// inflateSnappy takes one bare block, as librdkafka writes, or the xerial framing of Java: a
// header, then blocks that each follow their length.
func (f *inflater) inflateSnappy(compressed []byte) error {
	if len(compressed) < xerialHeaderBytes || !bytes.HasPrefix(compressed, xerialMagic) {
		return f.appendSnappyBlock(compressed)
	}
	for rest := compressed[xerialHeaderBytes:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if err := f.appendSnappyBlock(rest[4:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

func (f *inflater) appendSnappyBlock(block []byte) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	start := len(f.plain)
	if size > MaxDecompressedBytes-start {
		return errTooLarge
	}
	f.plain = slices.Grow(f.plain, size)[:start+size]
	// Decode would also take the S2 extensions, which other consumers cannot read.
	_, err = snappy.DecodeStrict(f.plain[start:], block)
	return err
}

func (f *inflater) inflateZstd(compressed []byte) (err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindowBytes))
		if err != nil {
			return err
		}
	}
	f.plain, err = f.zstd.DecodeAll(compressed, f.plain)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(f.plain) > MaxDecompressedBytes {
		return errTooLarge
	}
	return err
}
