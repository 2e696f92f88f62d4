package lines

import (
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/sources/internal/charset"
)

// badLogInterval keeps a large input in the wrong charset from flooding the log.
const badLogInterval = 5 * time.Second

// tally gathers what is counted and logged, so that neither is paid for by the line.
type tally struct {
	// Since the last batch.
	splitLines, unparsedLines, badEvents, badBytes int64
	// Since the last message on bad bytes, or the last dead letter.
	unlogged badText
	loggedAt time.Time
}

type badText struct {
	events, bytes, firstAt, end int64
	// isUTF8 says that one of the lines would have been sound as UTF-8.
	isUTF8 bool
}

const utf8Hint = `a bad line is valid UTF-8, so this input may need charset = "UTF-8"`

// isMisreadUTF8 reports whether a piece with bad bytes is UTF-8, and more than ASCII.
func (p *piece) isMisreadUTF8(c *charset.Charset) bool {
	if c == charset.Raw || c.Name() == "UTF-8" {
		return false
	}
	// A split may have cut a character at either end.
	raw := p.raw
	for i := 1; i < utf8.UTFMax && len(raw) > 0; i++ {
		if !utf8.RuneStart(raw[0]) && p.continues {
			raw = raw[1:]
		}
		if last, size := utf8.DecodeLastRune(raw); last == utf8.RuneError && size == 1 && p.unfinished {
			raw = raw[:len(raw)-1]
		}
	}
	return utf8.Valid(raw) && utf8.RuneCount(raw) < len(raw)
}

// note records whether a piece, decoded from c, has bad bytes, or begins a split line.
func (r *Reader) note(p *piece, c *charset.Charset, isUTF8 bool) {
	t := &r.tally
	if p.unfinished && !p.continues {
		t.splitLines++
	}
	if p.BadBytes == 0 {
		return
	}
	badAt := p.at.Begin + int64(p.FirstBad)
	if c == charset.Raw {
		r.warnNotUTF8(badAt)
		return
	}
	if t.unlogged.events == 0 {
		t.unlogged.firstAt = badAt
	}
	t.badEvents++
	t.badBytes += int64(p.BadBytes)
	t.unlogged.events++
	t.unlogged.bytes += int64(p.BadBytes)
	t.unlogged.end = p.at.End
	t.unlogged.isUTF8 = t.unlogged.isUTF8 || isUTF8
}

func (r *Reader) warnNotUTF8(offset int64) {
	if !r.in.Warned {
		r.in.Warned = true
		r.format.env.Log.Warn(`the input is not UTF-8 and passes unchanged; to convert it, set charset, such as "GBK"`,
			"input", r.in.Place, "offset", offset)
	}
}

// count reports one batch, which came of so many source bytes.
func (r *Reader) count(sourceBytes int64) {
	t, status := &r.tally, r.format.env.Status
	status.Count("read_bytes", sourceBytes)
	if t.splitLines > 0 {
		status.Count("split_lines", t.splitLines)
	}
	if t.unparsedLines > 0 {
		status.Count("unparsed_lines", t.unparsedLines)
	}
	if t.badEvents > 0 {
		status.Count("decode_error_events", t.badEvents)
		status.Count("decode_error_bytes", t.badBytes)
	}
	t.splitLines, t.unparsedLines, t.badEvents, t.badBytes = 0, 0, 0, 0
	if r.readAt.Sub(t.loggedAt) >= badLogInterval {
		r.logBadBytes()
	}
}

// logBadBytes tells of replaced bytes. The store itself logs dead letters, with their reason.
func (r *Reader) logBadBytes() {
	bad := &r.tally.unlogged
	if bad.events == 0 || r.format.deadLetter {
		return
	}
	message := "bytes that the charset lacks were replaced by U+FFFD"
	if bad.isUTF8 {
		message += "; " + utf8Hint
	}
	r.format.env.Log.Warn(message, "input", r.in.Place, "charset", r.textCharset().Name(),
		"offset", bad.firstAt, "up_to_offset", bad.end, "events", bad.events, "bad_bytes", bad.bytes)
	*bad, r.tally.loggedAt = badText{}, r.readAt
}
