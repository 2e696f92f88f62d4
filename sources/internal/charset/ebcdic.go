package charset

import (
	"bytes"
	"slices"

	"golang.org/x/text/encoding/charmap"
)

// Systems differ on which of these ends a line of EBCDIC, so both do.
const (
	ebcdicLF = 0x25
	ebcdicNL = 0x15
)

func ebcdic(name string, page *charmap.Charmap) *Charset {
	return &Charset{
		name: name, shrink: 1, lineEnd: ebcdicLineEnd,
		decode: byRune(func(src []byte) (rune, int) { return page.DecodeByte(src[0]), 1 }),
	}
}

func ebcdicLineEnd(src []byte, searched int) (text, whole int) {
	found := slices.IndexFunc(src[searched:], func(b byte) bool { return b == ebcdicLF || b == ebcdicNL })
	if found < 0 {
		return -1, -1
	}
	at := searched + found
	return len(bytes.TrimSuffix(src[:at], []byte{'\r'})), at + 1
}
