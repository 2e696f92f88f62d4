package charset

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/japanese"
)

// Shift is the state that escape sequences leave a charset in. Every line begins in state zero,
// which is ASCII, as the standards of these charsets demand.
type Shift uint8

// shiftState is a seven-bit form of part of an eight-bit charset: a character of width bytes is that
// charset's prefix and those bytes with their high bits set. Width zero is ASCII.
type shiftState struct {
	prefix string
	width  int
}

// shifting decodes a charset with escape sequences.
type shifting struct {
	// introducer begins each escape sequence. Where doubles is set, two of them stand for one.
	introducer byte
	doubles    bool
	escapes    map[string]Shift
	states     []shiftState
	read       charReader
}

var (
	iso2022JP = shifting{
		introducer: 0x1B,
		escapes:    map[string]Shift{"(B": 0, "(J": 0, "$@": 1, "$B": 1, "$(D": 2, "(I": 3},
		states:     []shiftState{{}, {"", 2}, {"\x8F", 2}, {"\x8E", 1}},
		read:       readWith(japanese.EUCJP),
	}.charset("ISO-2022-JP")
	hz = shifting{
		introducer: '~', doubles: true,
		escapes: map[string]Shift{"}": 0, "{": 1},
		states:  []shiftState{{}, {"", 2}},
		read:    readGB18030,
	}.charset("HZ-GB-2312")
)

// shiftingShrink caps the source bytes of a piece, since any number of escapes can give no text.
const shiftingShrink = 8

func (s shifting) charset(name string) *Charset {
	return &Charset{name: name, shrink: shiftingShrink, decode: s.decode}
}

func (s shifting) decode(d *Decoded, dst, src []byte, room int) {
	written := 0
	for d.Used < len(src) && d.Used < room*shiftingShrink {
		if to, size := s.escapeAt(src[d.Used:]); size > 0 {
			d.Shift, d.Used = to, d.Used+size
			continue
		}
		n, used := s.char(dst[written:written+MaxCharBytes], src[d.Used:], d.Shift)
		bad := n == 0
		if bad {
			n = copy(dst[written:], replacement)
		}
		if written+n > room {
			break
		}
		if bad {
			d.noteBad(d.Used, used)
		}
		written, d.Used = written+n, d.Used+used
	}
	d.Text = dst[:written]
}

func (s shifting) escapeAt(src []byte) (to Shift, size int) {
	if src[0] == s.introducer {
		for escape, to := range s.escapes {
			if bytes.HasPrefix(src[1:], []byte(escape)) {
				return to, 1 + len(escape)
			}
		}
	}
	return 0, 0
}

// char is a charReader for the given state.
func (s shifting) char(dst, src []byte, shift Shift) (written, used int) {
	state := s.states[int(shift)%len(s.states)]
	switch first := src[0]; {
	case first >= utf8.RuneSelf:
		return 0, 1
	case s.doubles && first == s.introducer && len(src) > 1 && src[1] == first:
		return copy(dst, src[:1]), 2
	case state.width == 0 || first <= ' ':
		return copy(dst, src[:1]), 1
	case len(src) < state.width || src[state.width-1] <= ' ' || src[state.width-1] >= utf8.RuneSelf:
		return 0, 1
	}
	code := []byte(state.prefix)
	for _, b := range src[:state.width] {
		code = append(code, b|0x80)
	}
	written, _ = s.read(dst, code)
	return written, state.width
}
