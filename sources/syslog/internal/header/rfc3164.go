package header

import "bytes"

// readRFC3164 reads what follows the priority. Any part may be missing:
//
//	COUNTER: ORIGIN: TIMESTAMP HOST TAG[PID]: text
//
// Without a priority the message may be any line of text, so all of it stays in the body unless
// a tag or a mnemonic confirms the header.
func (p *Parser) readRFC3164(h *Header, text []byte, hasPriority bool) (body []byte) {
	var s stamp
	sequence, afterCounters := readCounters(skip(text, ' '))
	origin, rest, hasTime := s.readAfterOrigin(afterCounters, p.calendar.year)
	if hasTime {
		h.Time = p.calendar.time(&s)
	}
	from, body, confirmed := readSender(rest, hasTime)
	if !confirmed && (!hasTime || !hasPriority) {
		return text
	}
	if from.host == nil {
		from.host = origin
	} else if origin != nil {
		from, body = sender{host: origin}, rest
	}
	h.Values[Sequence], h.Values[Host], h.Values[App], h.Values[PID] = sequence, from.host, from.app, from.pid
	return body
}

// readCounters reads Cisco's message counter and sequence number, each of which ends in a colon.
// Where they are turned off, a colon remains.
func readCounters(text []byte) (counters, rest []byte) {
	if begins(text, ':') {
		return nil, skip(text[1:], ' ')
	}
	rest = text
	for range 2 {
		counter, after := digits.span(rest)
		if len(counter) == 0 || !beginsWith(after, ": ") {
			break
		}
		counters, rest = text[:len(text)-len(after)], after[2:]
	}
	return counters, rest
}

// readAfterOrigin reads a timestamp, before which Cisco IOS may name the device.
func (s *stamp) readAfterOrigin(text []byte, thisYear int) (origin, rest []byte, ok bool) {
	if rest, ok = s.read(text, thisYear); ok {
		return nil, rest, true
	}
	if word, after := hostBytes.span(text); len(word) > 1 && word[len(word)-1] == ':' && begins(after, ' ') {
		if rest, ok = s.read(after[1:], thisYear); ok && isMnemonic(rest) {
			return word[:len(word)-1], rest, true
		}
	}
	return nil, text, false
}

type sender struct{ host, app, pid []byte }

// readSender reads the host and the tag. A word is a host if a tag or a mnemonic follows it, which
// confirms the header; or if it follows a timestamp and can hardly be anything else.
func readSender(text []byte, afterTime bool) (from sender, body []byte, confirmed bool) {
	if isMnemonic(text) {
		return from, text, true
	}
	word, rest := hostBytes.span(text)
	if host, ok := beforeMnemonic(word, rest); ok {
		return sender{host: host}, rest[bytes.IndexByte(rest, '%'):], true
	}
	if len(word) == 0 || word[len(word)-1] == ':' || !begins(rest, ' ') {
		return readTag(text, afterTime)
	}
	if from, body, confirmed = readTag(rest[1:], afterTime); confirmed || afterTime && isAddress(word) {
		from.host = word
		return from, body, confirmed
	}
	return sender{}, text, false
}

// beforeMnemonic finds the host in "host %…", "host: %…" and "host : %…".
func beforeMnemonic(word, rest []byte) (host []byte, ok bool) {
	if beginsWith(rest, " : ") {
		rest = rest[2:]
	}
	if !begins(rest, ' ') || !isMnemonic(rest[1:]) {
		return nil, false
	}
	host = bytes.TrimSuffix(word, []byte(":"))
	return host, len(host) > 0
}

// readTag reads "app[pid]:", "app[pid]" or, only after a timestamp, "app:".
func readTag(text []byte, afterTime bool) (from sender, body []byte, ok bool) {
	app, rest := tagBytes.span(text)
	var pid []byte
	if begins(rest, '[') {
		if pid, rest = digits.span(rest[1:]); len(pid) == 0 || !begins(rest, ']') {
			return from, text, false
		}
		rest = rest[1:]
	}
	hasColon := begins(rest, ':')
	rest = skip(rest, ':')
	if pid != nil {
		ok = hasColon || afterTime && endsWord(rest)
	} else {
		ok = hasColon && afterTime && endsWord(rest)
	}
	if !ok || len(app) == 0 || app[0] == '%' {
		return from, text, false
	}
	return sender{app: app, pid: pid}, skip(rest, ' '), true
}

// isMnemonic reports whether text begins like Cisco's %LINK-3-UPDOWN or Huawei's %%01IFNET/4/….
func isMnemonic(text []byte) bool {
	if !begins(text, '%') {
		return false
	}
	word, _ := printable.span(text)
	for i := 2; i+2 < len(word); i++ {
		if (word[i] == '-' || word[i] == '/') && isDigit(word[i+1]) && word[i+2] == word[i] {
			return true
		}
	}
	return false
}

// isAddress reports whether word looks like an IP address or a domain name of three labels or more.
func isAddress(word []byte) bool {
	if bytes.IndexByte(word, ':') >= 0 {
		return bytes.Count(word, []byte("::")) == 1 && !bytes.ContainsFunc(word, isNotInIPv6) || bytes.Count(word, []byte(":")) == 7
	}
	return bytes.Count(word, []byte(".")) >= 2 && word[0] != '.' && word[len(word)-1] != '.'
}

func isNotInIPv6(r rune) bool { return r != ':' && !isDigit(byte(r)) && (byte(r)|0x20)-'a' >= 6 }
