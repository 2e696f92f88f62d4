package lines

import (
	"hash/crc32"
	"io"
	"sync"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
)

const (
	// readBytes is the size of the read buffer, which grows only for a longer line.
	readBytes = 256 << 10
	// restingBytes is the most that a quiet input keeps of a buffer that it has no use for.
	restingBytes = 1 << 10
	// lookaheadBytes covers the character after a piece, and a CR and part of an LF after that.
	lookaheadBytes = 4 * charset.MaxCharBytes
)

var buffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// piece is a line, or part of an over-long one. Its slices last until the splitter is next used.
type piece struct {
	charset.Decoded
	raw []byte
	at  event.Range
	// continues says that the line began in an earlier piece, and unfinished that it goes on.
	continues, unfinished bool
	// ended says that the input ended before the line did.
	ended bool
}

// splitter cuts the bytes that it is filled with into decoded pieces.
type splitter struct {
	charset       *charset.Charset
	maxEventBytes int
	// noSum leaves at.Sum alone, and noMark takes a byte-order mark for text.
	noSum, noMark bool
	// at is where buf[start] lies in the input, but its Sum covers only what precedes buf[summed].
	at            Position
	buf           []byte
	summed, start int
	// searched counts the bytes from start on that hold no line end.
	searched int
	scratch  []byte
}

// fill reads once, and reports whether that left no room, so that more is likely at hand.
func (s *splitter) fill(src io.Reader) (full bool, err error) {
	switch pending := s.pending(); {
	case len(pending) > max(readBytes, cap(s.buf))/2 && cap(s.buf) < s.window()+readBytes:
		s.moveTo(make([]byte, 0, min(2*len(pending), s.window())+readBytes))
	case cap(s.buf) < readBytes:
		s.moveTo(buffers.Get().(*[readBytes]byte)[:0])
	case s.start > 0:
		s.position()
		s.buf, s.summed, s.start = append(s.buf[:0], pending...), 0, 0
	}
	n, err := src.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf = s.buf[:len(s.buf)+n]
	return len(s.buf) == cap(s.buf), err
}

// rest gives up the read buffer, unless much is pending, so that a quiet input holds little.
func (s *splitter) rest() {
	if pending := s.pending(); len(pending) < readBytes/8 && cap(s.buf) >= readBytes {
		s.moveTo(make([]byte, 0, len(pending)))
		if len(s.scratch) > restingBytes {
			s.scratch = nil
		}
	}
}

// moveTo makes the empty buf the buffer.
func (s *splitter) moveTo(buf []byte) {
	s.position()
	old := s.buf
	buf = append(buf, s.pending()...)
	s.buf, s.summed, s.start = buf, 0, 0
	if cap(old) == readBytes {
		buffers.Put((*[readBytes]byte)(old[:readBytes]))
	}
}

func (s *splitter) pending() []byte { return s.buf[s.start:] }

// window is how many bytes without a line end prove that the line must be split, and where.
func (s *splitter) window() int { return s.charset.SourceBytes(s.maxEventBytes) + lookaheadBytes }

// position returns the place after the last piece that was taken.
func (s *splitter) position() Position {
	if !s.noSum {
		s.at.Sum = crc32.Update(s.at.Sum, castagnoli, s.buf[s.summed:s.start])
	}
	s.summed = s.start
	return s.at
}

// peek sets p to the next piece, if later bytes can't change it or the input has ended.
func (s *splitter) peek(p *piece, ended bool) bool {
	if s.at.Offset == 0 && !s.noMark && !s.takeMark(ended) {
		return false
	}
	pending := s.pending()
	text, whole := s.charset.LineEnd(pending, s.searched)
	if text == 0 && s.at.Ended {
		s.skip(whole)
		s.at.Ended = false
		return s.peek(p, ended)
	}
	if p.ended = whole < 0; p.ended {
		s.searched = len(pending)
		if len(pending) == 0 || !ended && len(pending) < s.window() {
			return false
		}
		text, whole = len(pending), len(pending)
	} else {
		s.searched = text
	}
	s.charset.Decode(&p.Decoded, &s.scratch, pending[:text], s.at.Shift, s.maxEventBytes)
	p.raw, p.continues, p.unfinished = pending[:p.Used], s.at.InLine, p.Used < text
	if p.unfinished {
		whole, p.ended = p.Used, false
	}
	p.at = event.Range{Begin: s.at.Offset, End: s.at.Offset + int64(whole)}
	return true
}

// take moves past the piece that peek gave.
func (s *splitter) take(p *piece) {
	s.skip(int(p.at.End - p.at.Begin))
	s.at.Ended = p.ended
	if s.at.InLine, s.at.Shift = p.unfinished, 0; p.unfinished {
		s.at.Shift = p.Shift
	}
}

func (s *splitter) skip(n int) {
	s.start += n
	s.at.Offset += int64(n)
	s.searched = max(s.searched-n, 0)
}

// takeMark obeys and removes a byte-order mark. It reports false while it can't tell.
func (s *splitter) takeMark(ended bool) bool {
	marked, length, sure := charset.Marked(s.pending(), ended)
	if marked != nil {
		s.charset, s.at.Mark = marked, marked.Name()
		s.skip(length)
	}
	return sure
}
