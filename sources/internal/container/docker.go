package container

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"unicode/utf8"
)

// parseDocker reads {"log":"text\n","stream":"stdout","time":"…"}. A text without LF is partial.
func parseDocker(line []byte, scratch *[]byte) (Record, bool) {
	text, stream, stamp, ok := usualFields(line, scratch)
	if !ok {
		text, stream, stamp, ok = anyFields(line)
	}
	r := Record{Decoded: true}
	if !ok || !r.setOrigin(stream, stamp) {
		return Record{}, false
	}
	text, whole := bytes.CutSuffix(text, []byte("\n"))
	if whole {
		text = bytes.TrimSuffix(text, []byte("\r"))
	}
	r.Text, r.Partial = text, !whole
	return r, true
}

// anyFields reads any JSON object. It refuses bytes that are not UTF-8, which it would destroy.
func anyFields(line []byte) (text, stream, stamp []byte, ok bool) {
	var fields struct {
		Log          *string
		Stream, Time string
	}
	if !utf8.Valid(line) || json.Unmarshal(line, &fields) != nil || fields.Log == nil {
		return nil, nil, nil, false
	}
	return []byte(*fields.Log), []byte(fields.Stream), []byte(fields.Time), true
}

// usualFields reads, without allocating, a record that is laid out just as Docker does by default.
func usualFields(line []byte, scratch *[]byte) (text, stream, stamp []byte, ok bool) {
	rest, ok := bytes.CutPrefix(line, []byte(`{"log":"`))
	if !ok {
		return nil, nil, nil, false
	}
	*scratch, rest = unquote((*scratch)[:0], rest)
	rest, hasStream := bytes.CutPrefix(rest, []byte(`,"stream":"`))
	stream, rest, _ = bytes.Cut(rest, []byte(`"`))
	rest, hasTime := bytes.CutPrefix(rest, []byte(`,"time":"`))
	stamp, rest, _ = bytes.Cut(rest, []byte(`"`))
	return *scratch, stream, stamp, hasStream && hasTime && string(rest) == "}"
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote appends the JSON string that src begins inside of, and returns what follows its closing
// quote. That is nil for a string that is malformed or has surrogates.
func unquote(dst, src []byte) (text, rest []byte) {
	for quote := -1; ; {
		if quote < 0 {
			if quote = bytes.IndexByte(src, '"'); quote < 0 {
				return dst, nil
			}
		}
		escape := bytes.IndexByte(src[:quote], '\\')
		if escape < 0 {
			return append(dst, src[:quote]...), src[quote+1:]
		}
		r, size := escapeAt(src[escape:])
		if size == 0 {
			return dst, nil
		}
		dst = utf8.AppendRune(append(dst, src[:escape]...), r)
		src, quote = src[escape+size:], quote-escape-size
	}
}

// escapeAt reads the escape that src, of two bytes or more, begins with. A bad one has size 0.
func escapeAt(src []byte) (r rune, size int) {
	if c := unescaped[src[1]]; c != 0 {
		return rune(c), 2
	}
	var code [2]byte
	if src[1] != 'u' || len(src) < 6 {
		return 0, 0
	}
	_, err := hex.Decode(code[:], src[2:6])
	if r = rune(code[0])<<8 | rune(code[1]); err != nil || !utf8.ValidRune(r) {
		return 0, 0
	}
	return r, 6
}
