// Package javaregex turns Java's regular expressions and replacements into Go's, or says what has no counterpart.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/millrace/millrace/agent/internal/lazy"
)

var (
	groupName  = lazy.Regexp(`^\?<([a-zA-Z][a-zA-Z0-9]*)>`)
	groupFlags = lazy.Regexp(`^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)
	quantifier = lazy.Regexp(`^(?:[*+?]|\{\d+(?:,\d*)?\})`)
)

func lacking(what string) error {
	return fmt.Errorf("%s has no counterpart in Go's regular expressions", what)
}

type translator struct {
	rest   string
	out    strings.Builder
	names  []string
	groups int
}

// Translate returns a pattern that matches where Java's does. If names are given, they become those of the
// first groups, and no other group has one.
func Translate(java string, names ...string) (*regexp.Regexp, error) {
	t := &translator{rest: java, names: names}
	for t.rest != "" {
		if err := t.next(); err != nil {
			return nil, err
		}
	}
	compiled, err := regexp.Compile(survivingNFC(t.out.String()))
	if refusal := new(*syntax.Error); errors.As(err, refusal) {
		return nil, fmt.Errorf("it is no regular expression that Go takes: %s", (*refusal).Code)
	}
	return compiled, err
}

// survivingNFC escapes characters that HCL would change.
func survivingNFC(pattern string) string {
	if norm.NFC.IsNormalString(pattern) {
		return pattern
	}
	var out strings.Builder
	for _, r := range pattern {
		if r < utf8.RuneSelf {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\x{%X}`, r)
		}
	}
	return out.String()
}

func (t *translator) cut(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) rune() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) next() error {
	if repeat := quantifier().FindString(t.rest); repeat != "" {
		if t.cut(repeat + "+") {
			return lacking("a possessive quantifier")
		}
		t.cut(repeat)
		t.out.WriteString(repeat)
		return nil
	}
	switch r := t.rune(); r {
	case '\\':
		return t.escape(false)
	case '[':
		return t.class()
	case '(':
		return t.group()
	case '{':
		return errors.New(`Java refuses a brace that begins no count; a plain one is written \\{`) //nolint:staticcheck // a name
	case '.', '^', '$', '|', ')':
		t.out.WriteRune(r)
	default:
		t.literal(r)
	}
	return nil
}

func (t *translator) literal(r rune) {
	switch short := strings.IndexRune("\t\n\r\f", r); {
	case short >= 0:
		t.out.WriteString(`\` + "tnrf"[short:short+1])
	case !unicode.IsPrint(r):
		fmt.Fprintf(&t.out, `\x{%X}`, r)
	default:
		t.out.WriteString(regexp.QuoteMeta(string(r)))
	}
}

func (t *translator) group() error {
	switch {
	case t.cut("?<=") || t.cut("?<!"):
		return lacking("a look-behind")
	case t.cut("?=") || t.cut("?!"):
		return lacking("a look-ahead")
	case t.cut("?>"):
		return lacking("an atomic group")
	}
	if flags := groupFlags().FindStringSubmatch(t.rest); flags != nil {
		t.cut(flags[0])
		return t.flags(flags[1], flags[2], flags[3])
	}
	name := ""
	if named := groupName().FindStringSubmatch(t.rest); named != nil {
		t.cut(named[0])
		name = named[1]
	} else if strings.HasPrefix(t.rest, "?") {
		return errors.New("it has a kind of group that Java lacks")
	}
	if t.groups < len(t.names) {
		name = t.names[t.groups]
	} else if t.names != nil {
		name = ""
	}
	t.groups++
	if t.out.WriteByte('('); name != "" {
		t.out.WriteString("?P<" + name + ">")
	}
	return nil
}

// flags drops u and d, since Go always folds Unicode's cases and ends lines at LF alone.
func (t *translator) flags(on, off, end string) error {
	if other := strings.Trim(on+off, "imsud"); other != "" {
		return lacking("the flag " + other[:1])
	}
	drop := strings.NewReplacer("u", "", "d", "").Replace
	flags := strings.TrimSuffix(drop(on)+"-"+drop(off), "-")
	if flags != "" || end == ":" {
		t.out.WriteString("(?" + flags + end)
	}
	return nil
}

// class flattens Java's unions, such as [a-c[x-z]].
func (t *translator) class() error {
	t.out.WriteByte('[')
	negated := t.cut("^")
	if negated {
		t.out.WriteByte('^')
	}
	for depth, first, edge := 1, true, true; depth > 0; {
		wasFirst, wasEdge := first, edge
		first, edge = false, false
		switch {
		case t.rest == "":
			return errors.New("a [ is not closed")
		case t.cut("&&"):
			return lacking("an intersection of classes")
		case t.cut("[^") || negated && t.cut("["):
			return lacking("a class within a class, where one is negated,")
		case t.cut("["):
			depth, first, edge = depth+1, true, true
		case !wasFirst && t.cut("]"):
			depth, edge = depth-1, true
		case t.cut("-"):
			// At an edge of an inner class it would join a range to what lies beyond.
			if inner := depth > 1 || strings.HasPrefix(t.rest, "["); wasEdge && (!wasFirst || depth > 1) || inner && strings.IndexAny(t.rest, "[]") == 0 {
				t.out.WriteByte('\\')
			}
			t.out.WriteByte('-')
		case t.cut(`\`):
			edge = strings.IndexAny(t.rest, "dDsSwWhvpP") == 0
			if err := t.escape(true); err != nil {
				return err
			}
		default:
			t.member(t.rune())
		}
	}
	t.out.WriteByte(']')
	return nil
}

// member writes a character within a class.
func (t *translator) member(r rune) {
	switch {
	case strings.ContainsRune(`\[]^-`, r):
		t.out.WriteString(`\` + string(r))
	case unicode.IsPrint(r):
		t.out.WriteRune(r)
	default:
		t.literal(r)
	}
}
