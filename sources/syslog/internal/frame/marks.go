package frame

// answer is maybe while too few bytes have come to tell.
type answer uint8

const (
	no answer = iota
	maybe
	yes
)

// Datagram returns the message of a datagram, without the count or terminator that some senders
// add although it needs none.
func Datagram(data []byte) []byte {
	if count, text, is := readCount(data); is == yes && count == len(text) && beginsWithPriority(text) == yes {
		data = text
	}
	return trimTerminator(data)
}

// readCount reads a number without a leading zero, and the space after it.
func readCount(data []byte) (count int, text []byte, is answer) {
	for i, b := range data {
		switch {
		case b == ' ' && i > 0:
			return count, data[i+1:], yes
		case !isDigit(b) || i == maxCountDigits || b == '0' && i == 0:
			return 0, nil, no
		}
		count = count*10 + int(b-'0')
	}
	return 0, nil, maybe
}

func beginsWithPriority(text []byte) answer {
	for i, b := range text {
		switch {
		case i >= 2 && b == '>':
			return yes
		case i == 0 && b != '<', i > 0 && !isDigit(b), i > 3:
			return no
		}
	}
	return maybe
}

// trimTerminator removes a last LF or CRLF, a NUL, or both.
func trimTerminator(text []byte) []byte {
	n := len(text)
	if n > 0 && text[n-1] == 0 {
		n--
	}
	if n > 0 && text[n-1] == '\n' {
		if n--; n > 0 && text[n-1] == '\r' {
			n--
		}
	}
	return text[:n]
}

func isDigit(b byte) bool { return b-'0' <= 9 }
