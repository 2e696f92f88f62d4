// Package multiline tells, line by line, where one event ends and the next begins.
package multiline

import (
	"bytes"
	"regexp"
)

// State is what a Rule remembers of the lines of an event. Cursors store it, so the numbers of the
// states keep their meaning. Zero follows an ordinary line.
type State uint8

// Rule reports whether a line continues the event whose lines led to s, and the state after it.
// When the line begins an event, that state doesn't depend on s, so reading can resume there.
type Rule func(s State, line []byte) (next State, continues bool)

// Presets has the rule of each preset.
var Presets = map[string]Rule{"java": java, "python": python, "go": golang}

// StartingAt returns the rule by which a line that matches begins an event.
func StartingAt(start *regexp.Regexp) Rule {
	return func(_ State, line []byte) (State, bool) { return 0, !start.Match(line) }
}

const (
	inText State = iota
	inFrames
	afterTrace
	inChain
	// inMessage+n follows n further lines of an error's message, which may be any text.
	inMessage

	maxMessageLines = 20
)

// moreMessage is the outcome for a line that only a message can claim.
func moreMessage(s State, line []byte) (State, bool) {
	if s >= inMessage && s < inMessage+maxMessageLines && !looksLogged(line) {
		return s + 1, true
	}
	return inText, false
}

var levels = []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "SEVERE", "FATAL", "CRITICAL", "level=", `{"`}

// looksLogged reports whether a line begins as a logger's do: with a level, a date or a time of day.
func looksLogged(line []byte) bool {
	const clockWithinBytes = 40
	head := bytes.TrimPrefix(line[:min(len(line), clockWithinBytes)], []byte("["))
	if hasPrefix(head, levels...) || hasShape(head, "0000-00-00") || hasShape(head, "0000/00/00") {
		return true
	}
	for i := range head {
		if hasShape(head[i:], "0:00:00") {
			return true
		}
	}
	return false
}

// hasShape reports whether text begins with shape, in which 0 stands for any digit.
func hasShape(text []byte, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if text[i] != shape[i] && (shape[i] != '0' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

func hasPrefix(line []byte, prefixes ...string) bool {
	for _, p := range prefixes {
		if len(line) >= len(p) && line[0] == p[0] && string(line[:len(p)]) == p {
			return true
		}
	}
	return false
}

// errorName returns the dotted name that is all of the line, or all before a colon.
func errorName(line []byte) []byte {
	for i, c := range line {
		switch {
		case c == ':':
			return line[:i]
		case isLetter(c), i > 0 && (isDigit(c) || c == '.' || c == '$' || c == '<' || c == '>'):
		default:
			return nil
		}
	}
	return line
}

func isIndented(line []byte) bool { return line[0] == ' ' || line[0] == '\t' }
func isDigit(c byte) bool         { return '0' <= c && c <= '9' }
func isLetter(c byte) bool        { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
