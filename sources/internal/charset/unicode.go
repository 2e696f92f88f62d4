package charset

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// noRune stands for bytes that are no character. U+FFFD can't, since input may truly hold it.
const noRune rune = -1

// Raw passes bytes unchanged. It still counts those that are not UTF-8, and cuts between UTF-8
// characters.
var Raw = &Charset{shrink: 1, unchanged: utf8.Valid, decode: passRaw}

var (
	utf8Charset = &Charset{
		name: "UTF-8", shrink: 1, unchanged: utf8.Valid, decode: byRune(nextUTF8),
	}
	utf16LE = wide("UTF-16LE", "\n\x00", "\r\x00", nextUTF16(binary.LittleEndian))
	utf16BE = wide("UTF-16BE", "\x00\n", "\x00\r", nextUTF16(binary.BigEndian))
	utf32LE = wide("UTF-32LE", "\n\x00\x00\x00", "\r\x00\x00\x00", nextUTF32(binary.LittleEndian))
	utf32BE = wide("UTF-32BE", "\x00\x00\x00\n", "\x00\x00\x00\r", nextUTF32(binary.BigEndian))
)

// marks has UTF-32LE before UTF-16LE, whose mark it begins with.
var marks = []struct {
	bytes   []byte
	charset *Charset
}{
	{[]byte("\xEF\xBB\xBF"), utf8Charset},
	{[]byte("\xFF\xFE\x00\x00"), utf32LE},
	{[]byte("\x00\x00\xFE\xFF"), utf32BE},
	{[]byte("\xFF\xFE"), utf16LE},
	{[]byte("\xFE\xFF"), utf16BE},
	{[]byte("\x84\x31\x95\x33"), gb18030},
}

// Marked returns the charset that a byte-order mark at the start of head names, and the mark's
// length, or nil and 0. Unless head is the whole input, it may be too short to be sure.
func Marked(head []byte, whole bool) (c *Charset, length int, sure bool) {
	for _, mark := range marks {
		if bytes.HasPrefix(head, mark.bytes) {
			return mark.charset, len(mark.bytes), true
		}
		if !whole && bytes.HasPrefix(mark.bytes, head) {
			return nil, 0, false
		}
	}
	return nil, 0, true
}

func wide(name, lf, cr string, next func([]byte) (rune, int)) *Charset {
	return &Charset{name: name, shrink: len(lf), lineEnd: wideLineEnd([]byte(lf), []byte(cr)), decode: byRune(next)}
}

// wideLineEnd takes the code units of LF and CR. Its search passes over the LF bytes that are part
// of other characters, as in 上 (U+4E0A).
func wideLineEnd(lf, cr []byte) func(src []byte, searched int) (text, whole int) {
	unit := len(lf)
	return func(src []byte, searched int) (text, whole int) {
		for from := searched - searched%unit; ; {
			found := bytes.IndexByte(src[from:], '\n')
			at := (from + found) / unit * unit
			if found < 0 || at+unit > len(src) {
				return -1, -1
			}
			from = at + unit
			if bytes.Equal(src[at:from], lf) {
				return len(bytes.TrimSuffix(src[:at], cr)), from
			}
		}
	}
}

func passRaw(d *Decoded, _, src []byte, room int) {
	for d.Used < len(src) {
		r, size := nextUTF8(src[d.Used:])
		if d.Used+size > room {
			break
		}
		if r == noRune {
			d.noteBad(d.Used, size)
		}
		d.Used += size
	}
	d.Text = src[:d.Used]
}

func nextUTF8(src []byte) (rune, int) {
	r, size := utf8.DecodeRune(src)
	if r == utf8.RuneError && size == 1 {
		return noRune, 1
	}
	return r, size
}

func nextUTF16(order binary.ByteOrder) func([]byte) (rune, int) {
	return func(src []byte) (rune, int) {
		if len(src) < 2 {
			return noRune, len(src)
		}
		first := rune(order.Uint16(src))
		if !utf16.IsSurrogate(first) {
			return first, 2
		}
		if len(src) >= 4 {
			if r := utf16.DecodeRune(first, rune(order.Uint16(src[2:]))); r != utf8.RuneError {
				return r, 4
			}
		}
		return noRune, 2
	}
}

func nextUTF32(order binary.ByteOrder) func([]byte) (rune, int) {
	return func(src []byte) (rune, int) {
		if len(src) < 4 {
			return noRune, len(src)
		}
		if r := rune(order.Uint32(src)); utf8.ValidRune(r) {
			return r, 4
		}
		return noRune, 4
	}
}
