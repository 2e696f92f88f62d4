// Package charset turns text in a declared character set into UTF-8.
//
// A line is found before it is decoded, and decoding can begin at any character, given the Shift
// there. That keeps positions in source bytes.
package charset

import (
	"bytes"
	"unicode/utf8"
)

// MaxCharBytes is the most that one character takes, before or after decoding.
const MaxCharBytes = 4

// Charset decodes one character set. It is safe for concurrent use.
type Charset struct {
	name string
	// lineEnd, if set, stands in for the search for an ASCII LF.
	lineEnd func(src []byte, searched int) (text, whole int)
	// shrink is the most source bytes that give one byte of UTF-8.
	shrink int
	// unchanged, if set, reports whether src decodes to itself.
	unchanged func(src []byte) bool
	// decode writes whole characters of src to dst, at most room bytes. dst is MaxCharBytes longer
	// than what can be written. d is zero beforehand, but for its Shift.
	decode func(d *Decoded, dst, src []byte, room int)
}

// Decoded is the outcome of Decode.
type Decoded struct {
	Text []byte
	// Used is how many source bytes gave Text.
	Used int
	// BadBytes counts those that were no character, and FirstBad is the index of the first.
	BadBytes, FirstBad int
	// Shift is the state after Used.
	Shift Shift
}

func (d *Decoded) noteBad(at, size int) {
	if d.BadBytes == 0 {
		d.FirstBad = at
	}
	d.BadBytes += size
}

// Name returns a name that Lookup knows the charset by. That of Raw is empty.
func (c *Charset) Name() string { return c.name }

// Decode sets d to as many whole characters of src as fit in room bytes of UTF-8, where room is at
// least MaxCharBytes. Bad bytes, and a character that the end of src cuts short, become U+FFFD.
// The text lies in src or in *scratch, which grows as needed.
func (c *Charset) Decode(d *Decoded, scratch *[]byte, src []byte, from Shift, room int) {
	*d = Decoded{Shift: from}
	if len(src) <= room && c.Unchanged(src) {
		d.Text, d.Used = src, len(src)
		return
	}
	need := min(room, len(src)*len(replacement)) + MaxCharBytes
	if len(*scratch) < need {
		*scratch = make([]byte, max(need, min(2*len(*scratch), room+MaxCharBytes)))
	}
	c.decode(d, *scratch, src, room)
}

// Unchanged reports whether src is known to decode to itself, with ASCII's line ends.
func (c *Charset) Unchanged(src []byte) bool { return c.unchanged != nil && c.unchanged(src) }

// SourceBytes returns the most source bytes that can decode to so many bytes of UTF-8.
func (c *Charset) SourceBytes(decoded int) int { return decoded * c.shrink }

// LineEnd finds the first line of src, which begins at a character. It returns the line's length
// without and with its LF or CRLF, or -1 twice. The first searched bytes are known to hold no LF.
func (c *Charset) LineEnd(src []byte, searched int) (text, whole int) {
	if c.lineEnd != nil {
		return c.lineEnd(src, searched)
	}
	at := bytes.IndexByte(src[searched:], '\n')
	if at < 0 {
		return -1, -1
	}
	at += searched
	if at > 0 && src[at-1] == '\r' {
		return at - 1, at + 1
	}
	return at, at + 1
}

const replacement = string(utf8.RuneError)

// byRune makes a decoder of a function that reads one character, and returns a negative rune for
// bad bytes.
func byRune(next func(src []byte) (r rune, size int)) func(d *Decoded, dst, src []byte, room int) {
	return func(d *Decoded, dst, src []byte, room int) {
		written := 0
		for d.Used < len(src) {
			r, size := next(src[d.Used:])
			n := utf8.EncodeRune(dst[written:], r)
			if written+n > room {
				break
			}
			if r < 0 {
				d.noteBad(d.Used, size)
			}
			written += n
			d.Used += size
		}
		d.Text = dst[:written]
	}
}
