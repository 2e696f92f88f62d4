package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
)

func (c *compiler) text(n *node) evaluator { return c.as(kindText, n).eval }

func textTest(test func(text, part string) bool) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		text, part := c.text(args[0]), c.text(args[1])
		return &node{kind: kindBool, at: at, eval: func(f *frame) value { return boolean(test(text(f).text, part(f).text)) }}
	}
}

// textCut is for functions that return a part of their first argument. The second may be missing.
func textCut(cut func(text, what string) string) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		args = append(args, fixedText("", at))
		text, what := c.text(args[0]), c.text(args[1])
		return &node{kind: kindText, at: at, eval: func(f *frame) value { return value{text: cut(text(f).text, what(f).text)} }}
	}
}

func textMeasure(measure func(string) int) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		text := c.text(args[0])
		return &node{kind: kindNumber, at: at, eval: func(f *frame) value { return value{number: float64(measure(text(f).text))} }}
	}
}

// caseChange leaves bytes that are not UTF-8 as they are.
func caseChange(change func(rune) rune) call {
	var ascii [utf8.RuneSelf]byte
	for r := range ascii {
		ascii[r] = byte(change(rune(r)))
	}
	return func(c *compiler, args []*node, at hcl.Range) *node {
		eval := c.text(args[0])
		return &node{kind: kindText, at: at, eval: func(f *frame) value {
			text := eval(f).text
			grown := f.scratch
			for i, r := range text {
				switch {
				case r < utf8.RuneSelf:
					grown = append(grown, ascii[r])
				case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
					grown = append(grown, text[i])
				default:
					grown = utf8.AppendRune(grown, change(r))
				}
			}
			return f.keep(grown)
		}}
	}
}

// compileSubstr counts characters. A negative offset counts from the end, and a negative length takes the rest.
func compileSubstr(c *compiler, args []*node, at hcl.Range) *node {
	eval, offset, length := c.text(args[0]), c.whole(args[1]), c.whole(args[2])
	return &node{kind: kindText, at: at, eval: func(f *frame) value {
		text, from, count := eval(f).text, offset(f), length(f)
		if from < 0 {
			from += int64(utf8.RuneCountInString(text))
		}
		if text = text[bytesOf(text, from):]; count >= 0 {
			text = text[:bytesOf(text, count)]
		}
		return value{text: text}
	}}
}

// bytesOf returns how many bytes the first so many characters take.
func bytesOf(text string, characters int64) int {
	for i := range text {
		if characters--; characters < 0 {
			return i
		}
	}
	return len(text)
}

// compileReplace changes nothing where the old text is empty, as a missing header is.
func compileReplace(c *compiler, args []*node, at hcl.Range) *node {
	eval, oldText, newText := c.text(args[0]), c.text(args[1]), c.text(args[2])
	tooLong := failure(at, errTooLong)
	return &node{kind: kindText, at: at, eval: func(f *frame) value {
		text, old, with := eval(f).text, oldText(f).text, newText(f).text
		if old == "" {
			return value{text: text}
		}
		if growth := len(with) - len(old); growth > 0 && len(text)+growth*strings.Count(text, old) > maxTextBytes {
			return f.fail(tooLong)
		}
		for grown := f.scratch; ; {
			before, after, found := strings.Cut(text, old)
			if grown = append(grown, before...); !found {
				return f.keep(grown)
			}
			grown, text = append(grown, with...), after
		}
	}}
}

func compileSplit(c *compiler, args []*node, at hcl.Range) *node {
	separator, eval := c.literal(args[0], "the separator"), c.text(args[1])
	if separator == "" {
		return c.errorf(args[0].at, "the separator can't be empty; substr(...) gives characters")
	}
	list := &node{kind: kindList, at: at}
	list.size = func(f *frame) value { return value{number: float64(strings.Count(eval(f).text, separator) + 1)} }
	list.member = func(key, _ *node, at hcl.Range) *node {
		index, missing := c.whole(key), failure(at, "the text has too few fields; try(...) takes a default")
		return &node{kind: kindText, at: at, eval: func(f *frame) value {
			text, more := eval(f).text, true
			for left := index(f); left >= 0 && more; left-- {
				var field string
				if field, text, more = strings.Cut(text, separator); left == 0 {
					return value{text: field}
				}
			}
			return f.fail(missing)
		}}
	}
	return list
}
