package console

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxNameBytes is how much is shown of a name or an error.
const maxNameBytes = 4 << 10

// text is users' bytes, made fit to be shown without hiding or inventing any.
type text struct {
	Runs []run
	// Omitted counts the bytes after those that are shown.
	Omitted int64
	// Undecodable means that some bytes are not in the charset.
	Undecodable bool
}

// run is characters, or the escapes that stand for bad bytes and unseen characters. The page marks those, which
// tells them from a backslash in the data.
type run struct {
	Text    string
	Escapes bool
}

// charset is a way to read bytes. None has shift states, so each character can be decoded alone.
type charset struct {
	name string
	// encoding is nil for UTF-8 and hex.
	encoding encoding.Encoding
	// unitBytes are passed over where no character begins.
	unitBytes int
}

var (
	utf8Charset = charset{"UTF-8", nil, 1}
	hexCharset  = charset{"hex", nil, 1}
	charsets    = []charset{
		utf8Charset,
		{"GBK", simplifiedchinese.GB18030, 1}, // GBK's own decoder garbles four-byte characters
		{"GB18030", simplifiedchinese.GB18030, 1},
		{"Big5", traditionalchinese.Big5, 1},
		{"Shift_JIS", japanese.ShiftJIS, 1},
		{"EUC-JP", japanese.EUCJP, 1},
		{"EUC-KR", korean.EUCKR, 1},
		{"ISO-8859-1", charmap.ISO8859_1, 1},
		{"windows-1251", charmap.Windows1251, 1},
		{"windows-1252", charmap.Windows1252, 1},
		{"UTF-16LE", utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM), 2},
		{"UTF-16BE", utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM), 2},
		hexCharset,
	}
)

func charsetNames() (names []string) {
	for _, c := range charsets {
		names = append(names, c.name)
	}
	return names
}

func (q *query) charset() charset {
	names := charsetNames()
	return charsets[slices.Index(names, q.choice("charset", names...))]
}

// show decodes the characters that begin within the first limit bytes. The result does not refer to data.
func (c charset) show(data []byte, limit int) (t text) {
	end := max(0, min(limit, len(data)))
	if c.name == hexCharset.name {
		return text{Runs: []run{{Text: fmt.Sprintf("% x", data[:end])}}, Omitted: int64(len(data) - end)}
	}
	var current strings.Builder
	var escaping bool
	flush := func() {
		if current.Len() > 0 {
			t.Runs = append(t.Runs, run{current.String(), escaping})
			current.Reset()
		}
	}
	next, at := c.reader(), 0
	for at < end {
		character, size := next(data[at:])
		piece, escaped := string(character), true
		switch {
		case size == 0:
			size, t.Undecodable = min(c.unitBytes, len(data)-at), true
			piece = `\x` + strings.ReplaceAll(fmt.Sprintf("% x", data[at:at+size]), " ", `\x`)
		case bytes.ContainsFunc(character, unseen):
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		default:
			escaped = false
		}
		if escaped != escaping {
			flush()
			escaping = escaped
		}
		current.WriteString(piece)
		at += size
	}
	flush()
	t.Omitted = int64(len(data) - at)
	return t
}

// unseen characters would vanish, or reorder the text around them. The joiners are needed in Persian and in emoji.
func unseen(r rune) bool {
	return !unicode.IsGraphic(r) && !strings.ContainsRune("\n\t\u200c\u200d", r)
}

// reader returns a function that gives the first character in UTF-8 and its size in the data, or 0 if there is none.
func (c charset) reader() func(data []byte) (character []byte, size int) {
	if c.encoding == nil {
		return func(data []byte) ([]byte, int) {
			if r, size := utf8.DecodeRune(data); r != utf8.RuneError || size > 1 {
				return data[:size], size
			}
			return nil, 0
		}
	}
	decoder, decoded := c.encoding.NewDecoder(), make([]byte, 4*utf8.UTFMax)
	return func(data []byte) ([]byte, int) {
		for size := 1; size <= min(len(data), utf8.UTFMax); size++ {
			n, _, err := decoder.Transform(decoded, data[:size], false)
			if n == 0 && errors.Is(err, transform.ErrShortSrc) {
				continue
			}
			if err != nil || bytes.ContainsRune(decoded[:n], utf8.RuneError) {
				break
			}
			return decoded[:n], size
		}
		return nil, 0
	}
}
