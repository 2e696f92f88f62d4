// Package draft is a Java properties file on its way to HCL. It keeps the account of the file's keys: a key
// that a translator neither takes nor remarks on becomes a problem when the draft is closed.
package draft

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/agent/internal/lazy"
)

const (
	maxFileBytes = 1 << 20
	maxEntries   = 10_000
)

var (
	lineEnd = lazy.Regexp(`\r\n|\r|\n`)
	// meantEscapes are those that Java knows or writes, and \., which as . still matches a dot.
	meantEscapes = lazy.Regexp(`\\[\\tnrfu=:#!"'.\s]`)
	// surrogates also matches an escaped backslash, so as to step over it.
	surrogates = lazy.Regexp(`\\\\|\\u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)
)

// Entry is one key of the file. Key and Text are trimmed, as by both Flume and Kafka.
type Entry struct {
	Line      int
	Key, Text string

	written   string   // Text before any substitution
	surprises []string // where the line is not read as it looks
	accounted bool
}

// Read parses a properties file. No error quotes it, since any line may hold a password.
func Read(from io.Reader) (*Draft, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d bytes", maxFileBytes)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it holds NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8")
	}
	d := &Draft{byKey: map[string]*Entry{}, root: &Block{}, secrets: map[string]string{}}
	lines := lineEnd().Split(string(data), -1)
	for next := 0; next < len(lines); {
		number := next + 1
		var line string
		if line, next = logicalLine(lines, next); line == "" {
			continue
		}
		e, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf(`line %d: %w`, number, err)
		}
		if len(d.entries) == maxEntries {
			return nil, fmt.Errorf("it has more than %d settings", maxEntries)
		}
		e.Line = number
		d.entries, d.byKey[e.Key] = append(d.entries, e), e
	}
	return d, nil
}

// logicalLine joins a line and its continuations. A comment has none, and gives "".
func logicalLine(lines []string, at int) (_ string, next int) {
	var joined strings.Builder
	for ; at < len(lines); at++ {
		line := strings.TrimLeft(lines[at], " \t\f")
		if joined.Len() == 0 && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")) {
			break
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 0 {
			joined.WriteString(line)
			break
		}
		joined.WriteString(line[:len(line)-1])
	}
	return joined.String(), at + 1
}

func parseLine(line string) (*Entry, error) {
	e, loader := &Entry{}, properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.ValidString(line) {
		e.surprises = []string{"the line is not UTF-8, and is read as ISO-8859-1, as Java does; if it is in another charset, convert the file with iconv"}
		line = latin1(line)
	} else if utf8.RuneCountInString(line) < len(line) {
		e.surprises = []string{"the line is read as UTF-8; Java reads it as ISO-8859-1, and so saw other characters"}
	}
	if strings.Contains(meantEscapes().ReplaceAllString(line, ""), `\`) {
		e.surprises = append(e.surprises, `a single backslash is dropped, as by Java, so \d is the letter d; write \\ where one is meant`)
	}
	// The prefix lets the library take an empty key, and the line end a key without a value.
	loaded, err := loader.LoadBytes([]byte("k" + joinSurrogates(line) + "\n"))
	if err != nil || loaded.Len() != 1 {
		return nil, errors.New(`\u must be followed by four hexadecimal digits; write a backslash as \\`)
	}
	for key, text := range loaded.Map() {
		e.Key, e.Text, e.written = trim(key[1:]), trim(text), trim(text)
	}
	return e, nil
}

func latin1(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// joinSurrogates spells out the characters that Java escapes in two halves, which the library would lose.
func joinSurrogates(line string) string {
	return surrogates().ReplaceAllStringFunc(line, func(pair string) string {
		if pair == `\\` {
			return pair
		}
		high, _ := strconv.ParseUint(pair[2:6], 16, 16) // the pattern has checked both
		low, _ := strconv.ParseUint(pair[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}

func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }
