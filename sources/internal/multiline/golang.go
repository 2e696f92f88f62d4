package multiline

import "bytes"

func golang(s State, line []byte) (State, bool) {
	switch {
	case len(line) == 0 || isIndented(line):
		return s, true
	case isDigit(line[0]):
		return moreMessage(s, line)
	case hasPrefix(line, "panic: ", "fatal error: ", "runtime: ", "unexpected fault address ") || isSignal(line):
		return inMessage, s >= inMessage
	case hasPrefix(line, "goroutine ", "runtime stack:") && line[len(line)-1] == ':':
		return inFrames, true
	case s != inText && hasPrefix(line, "exit status "):
		return inText, true
	case s == inFrames && (isCall(line) || isRegister(line) ||
		hasPrefix(line, "created by ", "...", "[originating from ", "-----")):
		return inFrames, true
	}
	return moreMessage(s, line)
}

// isSignal matches "SIGQUIT: quit".
func isSignal(line []byte) bool {
	return hasPrefix(line, "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: ", "SIGBUS: ", "SIGILL: ", "SIGFPE: ", "SIGTRAP: ", "SIGSYS: ")
}

// isCall matches "main.(*cart).add(0x1, 0x2)".
func isCall(line []byte) bool {
	arguments := bytes.LastIndexByte(line, '(')
	return arguments > 0 && line[len(line)-1] == ')' && bytes.IndexByte(line[:arguments], ' ') < 0
}

// isRegister matches "rax    0x0".
func isRegister(line []byte) bool {
	const longestName = len("rflags")
	name, value, _ := bytes.Cut(line, []byte(" "))
	return len(name) <= longestName && hasPrefix(bytes.TrimLeft(value, " "), "0x")
}
