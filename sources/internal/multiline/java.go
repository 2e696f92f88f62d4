package multiline

import "bytes"

func java(s State, line []byte) (State, bool) {
	switch {
	case len(line) == 0:
		return s, true
	case isIndented(line):
		return javaIndented(s, bytes.TrimLeft(line, " \t")), true
	case isDigit(line[0]):
		return moreMessage(s, line)
	case hasPrefix(line, "Caused by: ", "Wrapped by: "):
		return inMessage, true
	case hasPrefix(line, `Exception in thread "`):
		return inMessage, false
	}
	if name := errorName(line); isThrowable(name) {
		// After another trace's frames, this one was printed with no log line before it.
		if len(name) == len(line) {
			return inFrames, s != inFrames
		}
		return inMessage, s != inFrames
	}
	return moreMessage(s, line)
}

func javaIndented(s State, text []byte) State {
	switch {
	case hasPrefix(text, "at ", "... "):
		return inFrames
	case hasPrefix(text, "Suppressed: ", "Caused by: "):
		return inMessage
	}
	return s
}

var throwableWords = []string{"Exception", "Error", "Throwable", "Fault", "Failure"}

// isThrowable reports whether name is a class with its package, named as throwables are.
func isThrowable(name []byte) bool {
	dot := bytes.LastIndexByte(name, '.')
	if dot < 0 {
		return false
	}
	for _, word := range throwableWords {
		if bytes.Contains(name[dot:], []byte(word)) {
			return true
		}
	}
	return false
}
