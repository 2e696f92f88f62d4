package javaregex

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/millrace/millrace/agent/internal/lazy"
)

const (
	horizontalSpace = ` \t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}`
	verticalSpace   = `\n\x0B\f\r\x{85}\x{2028}\x{2029}`
)

var (
	codePoint = lazy.Regexp(`^(?:u([dD][89abAB][[:xdigit:]]{2})\\u([[:xdigit:]]{4})|u([[:xdigit:]]{4})|x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\})`)
	octal     = lazy.Regexp(`^0([0-3][0-7]{2}|[0-7]{1,2})`)
	property  = lazy.Regexp(`^([pP])(?:\{([\w= -]+)\}|([A-Z]))`)

	posixClasses = strings.Fields("Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space")
	// blocks are those that people use to find Chinese and Japanese, by their names without spaces and underscores.
	blocks = map[string]string{
		"cjkunifiedideographs": `\x{4E00}-\x{9FFF}`, "cjksymbolsandpunctuation": `\x{3000}-\x{303F}`, "basiclatin": `\x00-\x7F`,
		"halfwidthandfullwidthforms": `\x{FF00}-\x{FFEF}`, "hiragana": `\x{3040}-\x{309F}`, "katakana": `\x{30A0}-\x{30FF}`,
	}
)

// escape translates what follows a backslash.
func (t *translator) escape(inClass bool) error {
	write := t.literal
	if inClass {
		write = t.member
	}
	if r, found := t.numbered(); found {
		write(r)
		return nil
	}
	if match := property().FindStringSubmatch(t.rest); match != nil {
		t.cut(match[0])
		return t.property(match[2]+match[3], match[1] == "P", inClass)
	}
	if t.rest == "" {
		return errors.New("it ends in a backslash")
	}
	switch r := t.rune(); {
	case strings.ContainsRune("dDsSwWtnrfa", r) || !inClass && strings.ContainsRune("bBAz", r):
		t.out.WriteString(`\` + string(r))
	case r == 'Q':
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, r := range quoted {
			write(r)
		}
	case r == 'e':
		write(0x1b)
	case r == 'c' && t.rest != "":
		write(t.rune() ^ 64)
	case r == 'h' || r == 'H':
		return t.set(horizontalSpace, r == 'H', inClass)
	case r == 'v' || r == 'V':
		return t.set(verticalSpace, r == 'V', inClass)
	case r == 'R' && !inClass:
		t.out.WriteString(`(?:\r\n|[` + verticalSpace + `])`)
	case r == 'Z' && !inClass:
		t.out.WriteString(`\z`)
	case r == 'k' || r >= '1' && r <= '9':
		return lacking("a back-reference")
	case r < unicode.MaxASCII && (unicode.IsLetter(r) || r == '0'):
		return lacking(`\` + string(r))
	default:
		write(r)
	}
	return nil
}

// numbered reads a character that is given by its number.
func (t *translator) numbered() (rune, bool) {
	number := func(digits string, base int) rune {
		n, _ := strconv.ParseInt(digits, base, 32) // the patterns have checked them
		return rune(n)
	}
	if match := octal().FindStringSubmatch(t.rest); match != nil {
		return number(match[1], 8), t.cut(match[0])
	}
	match := codePoint().FindStringSubmatch(t.rest)
	switch {
	case match == nil:
		return 0, false
	case match[1] != "":
		return utf16.DecodeRune(number(match[1], 16), number(match[2], 16)), t.cut(match[0])
	}
	return number(match[3]+match[4]+match[5], 16), t.cut(match[0])
}

func (t *translator) property(name string, negated, inClass bool) error {
	for _, posix := range posixClasses {
		if name == posix && negated {
			return t.set("[:^"+strings.ToLower(name)+":]", false, inClass)
		} else if name == posix {
			return t.set("[:"+strings.ToLower(name)+":]", false, inClass)
		}
	}
	squeezed := strings.NewReplacer("_", "", " ", "", "-", "").Replace(strings.ToLower(name))
	if ranges := blocks[strings.TrimPrefix(squeezed, "in")]; ranges != "" && strings.HasPrefix(name, "In") {
		return t.set(ranges, negated, inClass)
	}
	bare := name
	for _, prefix := range []string{"Is", "script=", "sc=", "general_category=", "gc="} {
		bare = strings.TrimPrefix(bare, prefix)
	}
	for script := range unicode.Scripts {
		if strings.EqualFold(script, bare) {
			bare = script
		}
	}
	if unicode.Scripts[bare] == nil && unicode.Categories[bare] == nil {
		return lacking(`\p{` + name + `}`)
	}
	t.out.WriteString(map[bool]string{false: `\p{`, true: `\P{`}[negated] + bare + "}")
	return nil
}

// set writes the members of a class, in brackets unless it stands within one.
func (t *translator) set(members string, negated, inClass bool) error {
	switch {
	case inClass && negated:
		return lacking("a negated class within a class")
	case inClass:
		t.out.WriteString(members)
	case negated:
		t.out.WriteString("[^" + members + "]")
	default:
		t.out.WriteString("[" + members + "]")
	}
	return nil
}

// Replacement translates the argument of Java's replaceAll, for a pattern from Translate.
func Replacement(java string, pattern *regexp.Regexp) (string, error) {
	var out strings.Builder
	for t := (&translator{rest: java}); t.rest != ""; {
		r := t.rune()
		if r == '$' {
			group, err := t.reference(pattern)
			if err != nil {
				return "", err
			}
			out.WriteString("${" + group + "}")
			continue
		}
		if r == '\\' && t.rest == "" {
			return "", errors.New("it ends in a backslash")
		} else if r == '\\' {
			r = t.rune()
		}
		out.WriteString(strings.ReplaceAll(string(r), "$", "$$"))
	}
	return out.String(), nil
}

// reference takes as many digits as still name a group, as Java does.
func (t *translator) reference(pattern *regexp.Regexp) (string, error) {
	if t.cut("{") {
		if name, rest, closed := strings.Cut(t.rest, "}"); closed && pattern.SubexpIndex(name) >= 0 {
			t.rest = rest
			return name, nil
		}
	} else {
		group := -1
		for t.rest != "" && t.rest[0] >= '0' && t.rest[0] <= '9' && max(group, 0)*10+int(t.rest[0]-'0') <= pattern.NumSubexp() {
			group = max(group, 0)*10 + int(t.rune()-'0')
		}
		if group >= 0 {
			return strconv.Itoa(group), nil
		}
	}
	return "", errors.New(`a $ names no group of the pattern; a plain one is written \\$`)
}
