package charset

import (
	"bytes"
	"encoding/binary"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// highBits has the bit that no ASCII byte has, for eight bytes at once.
const highBits = 0x8080808080808080

// charReader decodes the character at the start of src, which is not ASCII, into dst. It returns
// the bytes written and used; for bad bytes it writes none.
type charReader func(dst, src []byte) (written, used int)

// table decodes a charset that extends ASCII. It holds the common characters, and leaves the rest
// to read.
type table struct {
	// pairs is indexed by a character's first byte, less its high bit, and the byte after that.
	pairs [1 << 15]entry
	read  charReader
}

// entry has up to three bytes of UTF-8 in its low bytes, then two bits for their number and two
// for the source bytes used. Zero means that the table doesn't know.
type entry uint32

func (e entry) written() int { return int(e >> 24 & 3) }
func (e entry) used() int    { return int(e >> 26) }

// tabled returns a charset whose table is built on first use.
func tabled(name string, shrink int, read charReader) *Charset {
	build := sync.OnceValue(func() *table { return newTable(read) })
	return &Charset{
		name: name, shrink: shrink, unchanged: isASCII,
		decode: func(d *Decoded, dst, src []byte, room int) { build().decode(d, dst, src, room) },
	}
}

func newTable(read charReader) *table {
	t := &table{read: read}
	src, dst := make([]byte, 2), make([]byte, MaxCharBytes)
	for i := range t.pairs {
		binary.BigEndian.PutUint16(src, uint16(i)|0x8000)
		if written, used := read(dst, src); written > 0 && written <= 3 {
			t.pairs[i] = entry(binary.LittleEndian.Uint32(dst)&0xFFFFFF) | entry(written)<<24 | entry(used)<<26
		}
	}
	return t
}

func (t *table) decode(d *Decoded, dst, src []byte, room int) {
	for written := 0; ; {
		written, d.Used = t.decodeCommon(dst, src, written, d.Used, room)
		d.Text = dst[:written]
		if d.Used == len(src) {
			return
		}
		n, used := 1, 1
		if dst[written] = src[d.Used]; src[d.Used] >= utf8.RuneSelf {
			n, used = t.read(dst[written:written+MaxCharBytes], src[d.Used:])
		}
		bad := n == 0
		if bad {
			n = copy(dst[written:], replacement)
		}
		if written += n; written > room {
			return
		}
		if bad {
			d.noteBad(d.Used, used)
		}
		d.Used += used
	}
}

// decodeCommon is the hot loop. It goes on from dst[w] and src[r], and stops at a character that
// the table lacks, or near the end of src or of the room.
func (t *table) decodeCommon(dst, src []byte, w, r, room int) (written, used int) {
	for r < len(src) && w+8 <= room {
		first := src[r]
		if first < utf8.RuneSelf {
			for r+8 < len(src) && w+16 <= room && word(src[r:])&highBits == 0 {
				binary.LittleEndian.PutUint64(dst[w:], word(src[r:]))
				w, r = w+8, r+8
			}
			for r < len(src) && w < room && src[r] < utf8.RuneSelf {
				dst[w] = src[r]
				w, r = w+1, r+1
			}
			continue
		}
		if r+1 == len(src) {
			break
		}
		e := t.pairs[(int(first)<<8|int(src[r+1]))&0x7FFF]
		binary.LittleEndian.PutUint32(dst[w:], uint32(e))
		// A predicted branch lets the next look-up start before this one has arrived.
		switch {
		case e>>24 == 3|2<<2:
			w, r = w+3, r+2
		case e == 0:
			return w, r
		default:
			w, r = w+e.written(), r+e.used()
		}
	}
	return w, r
}

func isASCII(src []byte) bool {
	var seen uint64
	for ; len(src) >= 32 && seen&highBits == 0; src = src[32:] {
		seen = word(src) | word(src[8:]) | word(src[16:]) | word(src[24:])
	}
	if seen&highBits != 0 {
		return false
	}
	for ; len(src) >= 8; src = src[8:] {
		seen |= word(src)
	}
	for _, b := range src {
		seen |= uint64(b)
	}
	return seen&highBits == 0
}

func word(src []byte) uint64 { return binary.LittleEndian.Uint64(src) }

// readWith reads characters with a decoder of x/text that keeps no state.
func readWith(e encoding.Encoding) charReader {
	decoder := e.NewDecoder().Transformer
	return func(dst, src []byte) (written, used int) {
		written, used = firstChar(decoder, dst, src)
		if written > 0 && !bytes.HasPrefix(dst[:written], []byte(replacement)) {
			return written, used
		}
		return 0, badLength(src[:used])
	}
}

// firstChar shows the decoder one more byte at a time, until it writes.
func firstChar(decoder transform.Transformer, dst, src []byte) (written, shown int) {
	for written == 0 && shown < min(len(src), MaxCharBytes) {
		shown++
		// The only errors say that src or dst is short, and what was written tells as much.
		written, _, _ = decoder.Transform(dst, src[:shown], false)
	}
	return written, shown
}

// badLength ends a bad character before its first ASCII byte, which may be a quote or a comma.
func badLength(code []byte) int {
	for i, b := range code {
		if b < utf8.RuneSelf {
			return i
		}
	}
	return len(code)
}
