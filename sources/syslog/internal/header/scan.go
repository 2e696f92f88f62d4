package header

// maxWordBytes is the longest host name, and so the longest word of a header.
const maxWordBytes = 255

// class is a set of bytes.
type class [256]bool

var (
	digits    = classOf(isDigit)
	printable = classOf(isPrintable)
	hostBytes = classOf(func(b byte) bool { return isLetter(b) || isDigit(b) || b == '.' || b == '-' || b == '_' || b == ':' })
	tagBytes  = classOf(func(b byte) bool { return isPrintable(b) && b != ':' && b != '[' && b != '=' && b != '"' && b != '|' })
	nameBytes = classOf(func(b byte) bool { return isPrintable(b) && b != '=' && b != ']' && b != '"' })
	capitals  = classOf(func(b byte) bool { return 'A' <= b && b <= 'Z' })
)

func classOf(has func(byte) bool) *class {
	var c class
	for b := range c {
		c[b] = has(byte(b))
	}
	return &c
}

// span cuts text after the bytes of the class that it begins with, or after the longest word.
func (c *class) span(text []byte) (word, rest []byte) {
	n, limit := 0, min(len(text), maxWordBytes)
	for n < limit && c[text[n]] {
		n++
	}
	return text[:n], text[n:]
}

// number reads a number of fewest to most digits.
func number(text []byte, fewest, most int) (value int, rest []byte, ok bool) {
	n := 0
	for ; n < len(text) && isDigit(text[n]); n++ {
		if n == most {
			return 0, text, false
		}
		value = value*10 + int(text[n]-'0')
	}
	return value, text[n:], n >= fewest
}

// numberThen reads a number and the byte that must follow it.
func numberThen(text []byte, fewest, most int, separator byte) (value int, rest []byte, ok bool) {
	if value, rest, ok = number(text, fewest, most); !ok || !begins(rest, separator) {
		return 0, text, false
	}
	return value, rest[1:], true
}

func begins(text []byte, b byte) bool { return len(text) > 0 && text[0] == b }

func beginsWith(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// skip removes b from the start of text, if it is there.
func skip(text []byte, b byte) []byte {
	if begins(text, b) {
		return text[1:]
	}
	return text
}

// endsWord reports whether rest can follow a word.
func endsWord(rest []byte) bool { return len(rest) == 0 || rest[0] == ' ' }

func isDigit(b byte) bool     { return b-'0' <= 9 }
func isLetter(b byte) bool    { return (b|0x20)-'a' < 26 }
func isPrintable(b byte) bool { return '!' <= b && b <= '~' }
