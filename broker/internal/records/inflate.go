package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/millrace/millrace/internal/deflate"
)

// Codec is the compression of a batch's records.
type Codec = deflate.Codec

// The codecs, numbered as in a batch's attributes.
const (
	Uncompressed = deflate.Uncompressed
	Gzip         = deflate.Gzip
	Snappy       = deflate.Snappy
	LZ4          = deflate.LZ4
	Zstd         = deflate.Zstd
)

// MaxDecompressedBytes is the limit on the records of one compressed batch.
const MaxDecompressedBytes = 64 << 20

const (
	firstPlainBytes = 64 << 10
	// usualPlainBytes is the most that each of several batches is decompressed to at once, and about the
	// most that an inflater holds on to between batches.
	usualPlainBytes = 4 << 20
	// zstd's highest level declares this window when it streams, however little it then writes.
	maxZstdWindowBytes = 128 << 20
	zstdBlockBytes     = 128 << 10
	xerialHeaderBytes  = 16
)

var (
	errTooLarge = errors.New("too large")
	xerialMagic = []byte(deflate.XerialMagic)
)

// inflater decompresses one batch at a time into plain, and reuses its decoders.
type inflater struct {
	plain  []byte
	limit  int // of plain's length
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (f *inflater) inflate(codec Codec, compressed []byte, limit int) error {
	f.plain, f.limit = f.plain[:0], limit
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
	if cap(f.plain) > 2*usualPlainBytes {
		f.plain, f.zstd = nil, nil
	}
}

// larger returns an empty buffer to follow plain. The last has room for a byte beyond the limit.
func (f *inflater) larger() []byte {
	size := max(2*cap(f.plain), firstPlainBytes)
	if size >= f.limit {
		size = f.limit + 1
	}
	return make([]byte, 0, size)
}

func (f *inflater) drain(r io.Reader) error {
	for {
		if len(f.plain) == cap(f.plain) {
			f.plain = append(f.larger(), f.plain...)
		}
		n, err := r.Read(f.plain[len(f.plain):cap(f.plain)])
		f.plain = f.plain[:len(f.plain)+n]
		switch {
		case len(f.plain) > f.limit:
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
	if size > f.limit-start {
		return errTooLarge
	}
	f.plain = slices.Grow(f.plain, size)[:start+size]
	// Decode would also take the S2 extensions, which other consumers cannot read.
	_, err = snappy.DecodeStrict(f.plain[start:], block)
	return err
}

func (f *inflater) inflateZstd(compressed []byte) (err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindowBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	// As a stream it would take the whole window that it declares, so it begins again whenever plain is too short.
	for ; ; f.plain = f.larger() {
		plain, err := f.zstd.DecodeAll(compressed, f.plain)
		// A block for which there is no room gives an error without a name.
		short := errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && len(plain)+zstdBlockBytes > cap(f.plain)
		switch {
		case len(plain) > MaxDecompressedBytes:
			debug.FreeOSMemory() // the decoder has moved it all to a larger buffer, and the next bomb must not add to that
			return errTooLarge
		case len(plain) > f.limit || short && cap(f.plain) > f.limit:
			return errTooLarge
		case !short:
			f.plain = plain
			return err
		}
	}
}
