// Package header reads what precedes the text of a syslog message: in the form of RFC 5424, of
// RFC 3164, or as devices bend the latter. It never fails and never allocates. What is not surely
// header is left to the body.
package header

import (
	"bytes"
	"time"
)

// MaxBytes is how far into a message its header is looked for.
const MaxBytes = 16 << 10

// Field is a part of a header.
type Field int

// The fields that a header may have, and their number.
const (
	Facility Field = iota
	Severity
	Host
	App
	PID
	MsgID
	StructuredData
	Sequence
	Fields
)

// Names has each Field's name.
var Names = [Fields]string{"facility", "severity", "host", "app", "pid", "msgid", "structured_data", "sequence"}

var (
	facilities = bytes.Fields([]byte("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp " +
		"ntp audit alert clock local0 local1 local2 local3 local4 local5 local6 local7"))
	severities    = bytes.Fields([]byte("emerg alert crit err warning notice info debug"))
	byteOrderMark = []byte("\xEF\xBB\xBF")
)

// Header is what was read of one message.
type Header struct {
	// Values are empty where the message has none. They may lie in the message, and are read-only.
	Values [Fields][]byte
	// Time is the time of receipt where the message gives none.
	Time time.Time
	// BodyAt is where the body begins in the message.
	BodyAt int
	// UTF8 says that a byte-order mark precedes the body.
	UTF8 bool
}

// Parser reads headers. It is for one goroutine.
type Parser struct{ calendar calendar }

// NewParser returns a Parser that takes times without an offset to be in zone.
func NewParser(zone *time.Location) *Parser { return &Parser{calendar{zone: zone}} }

// SetNow gives the time of receipt of the messages that follow.
func (p *Parser) SetNow(now time.Time) { p.calendar.setNow(now) }

// Parse sets h to the header of message.
func (p *Parser) Parse(h *Header, message []byte) {
	*h = Header{Time: p.calendar.now}
	text := message[:min(len(message), MaxBytes)]
	rest, hasPriority := readPriority(h, text)
	body, ok := p.readRFC5424(h, rest)
	if !ok {
		body = p.readRFC3164(h, rest, hasPriority)
	}
	h.BodyAt = len(text) - len(body)
	if h.UTF8 = bytes.HasPrefix(message[h.BodyAt:], byteOrderMark); h.UTF8 {
		h.BodyAt += len(byteOrderMark)
	}
}

func readPriority(h *Header, text []byte) (rest []byte, ok bool) {
	if !begins(text, '<') {
		return text, false
	}
	priority, rest, ok := number(text[1:], 1, 3)
	if !ok || !begins(rest, '>') || priority/len(severities) >= len(facilities) {
		return text, false
	}
	h.Values[Facility], h.Values[Severity] = facilities[priority>>3], severities[priority&7]
	return rest[1:], true
}
