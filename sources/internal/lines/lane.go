package lines

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/container"
	"github.com/millrace/millrace/sources/internal/multiline"
)

// A lane joins the lines of one stream. Text has one lane; a container log has one for each
// container.Stream.
//
//	records ─▶ parts ─▶ pieces ─▶ held ─▶ batch
//	            text's lines ─┘
//
// Lanes interleave, so a Position lies at the first byte that any lane keeps, and its Join tells
// each lane what it has emitted beyond that.
type lane struct {
	stream container.Stream
	// next describes the first byte that is not in held.
	next bookmark
	held held
	// raw is the undecoded rest of a line, from the records in parts.
	raw   []byte
	parts []part
	// The end and the time of the latest record.
	lastEnd  int64
	lastTime time.Time
	// runBegin is where the latest records begin that have no other stream's between them.
	runBegin int64
}

// bookmark is all that a lane needs to go on from a byte of its text.
type bookmark struct {
	// offset is a record's, plus the bytes of its text that come before.
	offset int64
	state  multiline.State
	shift  charset.Shift
	// inLine and inEvent say that the byte follows a piece of the same line, and of the same event.
	inLine, inEvent bool
	// ended says that it follows a line that was emitted before its last record came.
	ended bool
}

// origin is where some text came from.
type origin struct {
	// from is the place to read it again from.
	from Position
	time time.Time
	// carried has the headers of an earlier input, if the text came from that.
	carried []event.Header
}

// held is an event, or a piece of an over-long one, that may yet grow.
type held struct {
	origin
	// some is false while nothing is held.
	some  bool
	first bookmark
	at    event.Range
	// ownBegin is from where on at holds no other stream's records, if that is later than at.Begin.
	ownBegin int64
	text     []byte
	// raw is kept only where the event may become a dead letter.
	raw      []byte
	charset  *charset.Charset
	badBytes int
	badAt    int64
	// badIsUTF8 says that the first bad line would have been sound as UTF-8.
	badIsUTF8 bool
}

// part is the text that one record gave to lane.raw.
type part struct {
	origin
	at      event.Range
	bytes   int
	charset *charset.Charset
}

func (l *lane) holds() bool { return l.held.some || len(l.parts) > 0 }

// oldest returns the origin of the first byte that the lane keeps, or nil, and where it would resume.
func (l *lane) oldest() (*origin, bookmark) {
	switch {
	case l.held.some:
		return &l.held.origin, l.held.first
	case len(l.parts) > 0:
		return &l.parts[0].origin, l.next
	}
	return nil, l.next
}

// rest gives up the room that a quiet lane has no use for.
func (l *lane) rest() {
	l.held.text, l.held.raw, l.raw = shrunk(l.held.text), shrunk(l.held.raw), shrunk(l.raw)
	if len(l.parts) == 0 {
		l.parts = nil
	}
}

func shrunk(b []byte) []byte {
	if cap(b) > 2*len(b)+restingBytes {
		return append([]byte(nil), b...)
	}
	return b
}

// position returns the place after all that is in a batch or a dead letter.
func (r *Reader) position() Position {
	at := r.split.position()
	for i := range r.lanes {
		if o, _ := r.lanes[i].oldest(); o != nil && o.from.Offset <= at.Offset {
			at = o.from
		}
	}
	var join []string
	for i := range r.lanes {
		_, b := r.lanes[i].oldest()
		if b.offset = max(b.offset, at.Offset); b != (bookmark{offset: at.Offset}) {
			join = append(join, fmt.Sprintf(bookmarkFormat, i, b.offset, b.state, b.shift, b.inLine, b.inEvent, b.ended))
		}
	}
	at.Join = strings.Join(join, ",")
	return at
}

// bookmarkFormat is one lane's entry in Position.Join. docs/text.md describes it.
const bookmarkFormat = "%d %d %d %d %t %t %t"

// newLanes returns the lanes of an input that is read from a position. An entry that was written
// under other settings, or is damaged, is passed over, which can only repeat text.
func (f *Format) newLanes(from Position) []lane {
	var lanes []lane
	switch {
	case f.container:
		lanes = []lane{{stream: container.None}, {stream: container.Stdout}, {stream: container.Stderr}}
	case f.rule != nil:
		lanes = []lane{{next: bookmark{inLine: from.InLine, inEvent: from.InLine, shift: from.Shift}}}
	default:
		return nil
	}
	for entry := range strings.SplitSeq(from.Join, ",") {
		var i uint
		var b bookmark
		_, err := fmt.Sscanf(entry, bookmarkFormat, &i, &b.offset, &b.state, &b.shift, &b.inLine, &b.inEvent, &b.ended)
		if err == nil && i < uint(len(lanes)) {
			lanes[i].next = b
		}
	}
	return lanes
}
