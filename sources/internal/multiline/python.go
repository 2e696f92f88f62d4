package multiline

func python(s State, line []byte) (State, bool) {
	// A traceback belongs to the log line before it, but to another traceback only through a chain.
	joins := s == inText || s == inChain
	switch {
	case len(line) == 0:
		return s, true
	case isDigit(line[0]):
		return moreMessage(s, line)
	case hasPrefix(line, "  + Exception Group Traceback "):
		return afterTrace, joins // all of a group is indented, its exception lines too
	case isIndented(line):
		if joins && hasPrefix(line, `  File "`) {
			return inFrames, true // a syntax error, or a cause, may come without a heading
		}
		return s, true
	case hasPrefix(line, "Traceback (most recent call last):"):
		return inFrames, joins
	case hasPrefix(line, "Stack (most recent call last):"):
		return afterTrace, true
	case hasPrefix(line, "During handling of the above exception,", "The above exception was the direct cause"):
		return inChain, true
	case (s == inFrames || s == inChain) && len(errorName(line)) > 0 && !hasPrefix(line, levels...):
		return inMessage, true
	}
	return moreMessage(s, line)
}
