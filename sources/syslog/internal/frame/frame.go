// Package frame finds syslog messages in a stream of bytes, by either method of RFC 6587: a count
// of octets before each, or a terminator after. What it finds never depends on how the stream was
// cut into reads.
package frame

import "bytes"

const (
	maxCountDigits = 9
	// stepBytes is how much of a read is copied at a time to complete a frame that began before it.
	stepBytes = 4 << 10
	// searchBytes keeps the search for an LF short in a stream whose frames end in NUL.
	searchBytes = 512
)

// Taker is given a frame without its count or terminator, valid only during the call. If more is
// set, data is only the next part of a long frame: the Taker returns how many bytes it used, at
// least one, and is given the others again.
type Taker func(data []byte, more bool) (used int)

type method uint8

const (
	undecided method = iota
	terminated
	counted
)

// Framer cuts one stream. It holds at most a window and a few KiB.
type Framer struct {
	windowBytes int
	held        []byte
	method      method
	// left is what a counted frame still has to give.
	left int
	// searched counts the bytes at the start of held that are known to hold no terminator.
	searched int
	// begun says that a part of this frame was taken, and counting that the last frame had a count.
	begun, counting bool
}

// New returns a Framer that gives a frame longer than windowBytes in parts of that size.
func New(windowBytes int) *Framer { return &Framer{windowBytes: windowBytes} }

// Feed gives take the frames that data completes. It keeps no reference to data.
func (f *Framer) Feed(data []byte, take Taker) {
	for len(f.held) > 0 && len(data) > 0 {
		step := min(len(data), stepBytes)
		f.held = append(f.held, data[:step]...)
		rest := f.cut(f.held, false, take)
		if len(rest) <= step {
			step, rest = step-len(rest), nil
		}
		if data = data[step:]; len(rest) < len(f.held) {
			f.held = append(f.held[:0], rest...)
		}
	}
	if len(f.held) == 0 {
		rest := f.cut(data, false, take)
		if cap(f.held) > 2*stepBytes {
			f.held = nil
		}
		f.held = append(f.held, rest...)
	}
}

// End gives take what is held, as the stream's last frame. It reports whether that frame was
// shorter than its count.
func (f *Framer) End(take Taker) (short bool) {
	f.cut(f.held, true, take)
	f.held = nil
	return f.left > 0
}

// IsBetweenFrames reports whether the next byte begins a frame.
func (f *Framer) IsBetweenFrames() bool { return len(f.held) == 0 && f.method == undecided }

// cut returns the end of data that can't be judged yet.
func (f *Framer) cut(data []byte, ended bool, take Taker) []byte {
	for ok := true; ok && len(data) > 0; {
		switch f.method {
		case undecided:
			data, ok = f.decide(data, ended)
		case counted:
			data, ok = f.cutCounted(data, ended, take)
		case terminated:
			data, ok = f.cutTerminated(data, ended, take)
		}
	}
	return data
}

// decide finds how the frame at the start of data ends. A number is a count if a priority follows
// it; or, after a counted frame, if the text that it would count is one line.
func (f *Framer) decide(data []byte, ended bool) (rest []byte, ok bool) {
	if data[0] == '\n' || data[0] == 0 {
		return data[1:], true
	}
	count, text, isCount := readCount(data)
	if isCount == yes {
		if isCount = beginsWithPriority(text); isCount == no && f.counting && count <= f.windowBytes {
			isCount = f.isOneLine(text, count)
		}
	}
	if isCount == maybe && !ended {
		return data, false
	}
	f.searched = 0
	if isCount == yes {
		f.method, f.left = counted, count
		return text, true
	}
	f.method = terminated
	return data, true
}

func (f *Framer) isOneLine(text []byte, count int) answer {
	inner := text[:min(len(text), count-1)]
	switch {
	case f.findTerminator(inner) >= 0:
		return no
	case len(text) < count:
		return maybe
	}
	return yes
}

func (f *Framer) cutCounted(data []byte, ended bool, take Taker) (rest []byte, ok bool) {
	if f.left > f.windowBytes && len(data) > f.windowBytes {
		used := f.takePart(data, take)
		f.left -= used
		return data[used:], true
	}
	if len(data) < f.left && !ended {
		return data, false
	}
	size := min(len(data), f.left)
	f.left -= size
	f.counting = true
	f.finish(trimTerminator(data[:size]), take)
	return data[size:], true
}

func (f *Framer) cutTerminated(data []byte, ended bool, take Taker) (rest []byte, ok bool) {
	end := f.findTerminator(data[:min(len(data), f.windowBytes+1)])
	switch {
	case end >= 0:
		end++
	case len(data) > f.windowBytes:
		used := f.takePart(data, take)
		f.searched -= used
		return data[used:], true
	case ended:
		end = len(data)
	default:
		return data, false
	}
	text := trimTerminator(data[:end])
	f.counting = f.counting && len(text) == 0
	f.finish(text, take)
	return data[end:], true
}

func (f *Framer) takePart(data []byte, take Taker) (used int) {
	f.begun = true
	return take(data[:f.windowBytes], true)
}

func (f *Framer) finish(text []byte, take Taker) {
	if len(text) > 0 || f.begun {
		take(text, false)
	}
	f.method, f.searched, f.begun = undecided, 0, false
}

// findTerminator returns the index of the first LF or NUL, or -1.
func (f *Framer) findTerminator(data []byte) int {
	for f.searched < len(data) {
		part := data[f.searched:min(len(data), f.searched+searchBytes)]
		at := bytes.IndexByte(part, '\n')
		if at >= 0 {
			part = part[:at]
		}
		if nul := bytes.IndexByte(part, 0); nul >= 0 {
			at = nul
		}
		if at >= 0 {
			return f.searched + at
		}
		f.searched += len(part)
	}
	return -1
}
