package header

import "unicode/utf8"

// readRFC5424 reads what follows the priority. It leaves h alone unless all up to MSGID is there.
//
//	1 TIMESTAMP HOSTNAME APP-NAME PROCID MSGID STRUCTURED-DATA MSG
func (p *Parser) readRFC5424(h *Header, text []byte) (body []byte, ok bool) {
	if !beginsWith(text, "1 ") {
		return nil, false
	}
	var s stamp
	rest, hasTime := s.readISO(text[2:])
	if !hasTime {
		if rest = text[2:]; !begins(rest, '-') {
			return nil, false
		}
		rest = rest[1:]
	}
	var words [MsgID - Host + 1][]byte
	for i := range words {
		if !begins(rest, ' ') {
			return nil, false
		}
		if words[i], rest = printable.span(rest[1:]); len(words[i]) == 0 || !endsWord(rest) {
			return nil, false
		}
		if string(words[i]) == "-" {
			words[i] = nil
		}
	}
	copy(h.Values[Host:], words[:])
	if hasTime {
		h.Time = p.calendar.time(&s)
	}
	return readStructuredData(h, skip(rest, ' ')), true
}

// readStructuredData leaves data that is malformed, or not UTF-8, to the body.
func readStructuredData(h *Header, text []byte) (body []byte) {
	if begins(text, '-') && endsWord(text[1:]) {
		return skip(text[1:], ' ')
	}
	rest := text
	for begins(rest, '[') {
		var ok bool
		if rest, ok = skipElement(rest[1:]); !ok {
			return text
		}
	}
	data := text[:len(text)-len(rest)]
	if len(data) == 0 || !endsWord(rest) || !utf8.Valid(data) {
		return text
	}
	h.Values[StructuredData] = data
	return skip(rest, ' ')
}

// skipElement passes over `id name="value" …]`.
func skipElement(text []byte) (rest []byte, ok bool) {
	name, rest := nameBytes.span(text)
	for len(name) > 0 && begins(rest, ' ') {
		if name, rest = nameBytes.span(rest[1:]); !beginsWith(rest, `="`) {
			return nil, false
		}
		rest = skipValue(rest[2:])
	}
	return skip(rest, ']'), len(name) > 0 && begins(rest, ']')
}

// skipValue returns what follows the closing quote, or nothing.
func skipValue(text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[i+1:]
		}
	}
	return nil
}
