package javaregex

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
)

// maxGlobBytes keeps a glob readable. A pattern that needs more is left to its regular expression.
const maxGlobBytes = 200

func parse(pattern *regexp.Regexp) *syntax.Regexp {
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has compiled
	return tree
}

// Whole returns a pattern that must match all of a text, as with Java's matches.
func Whole(pattern *regexp.Regexp) string {
	if tree := parse(pattern); tree.Op == syntax.OpConcat && tree.Sub[0].Op == syntax.OpBeginText && tree.Sub[len(tree.Sub)-1].Op == syntax.OpEndText {
		return pattern.String()
	}
	return "^(?:" + pattern.String() + ")$"
}

// Glob returns a glob for the file names that the pattern matches whole. Unless it is exact, it matches others too.
func Glob(pattern *regexp.Regexp) (glob string, exact bool) {
	g := globber{exact: true}
	parts := []*syntax.Regexp{parse(pattern).Simplify()}
	if parts[0].Op == syntax.OpConcat {
		parts = parts[0].Sub
	}
	for i, part := range parts {
		if anchor := i == 0 && part.Op == syntax.OpBeginText || i == len(parts)-1 && part.Op == syntax.OpEndText; !anchor {
			g.write(part, false)
		}
	}
	if len(g.text) == 0 || len(g.text) > maxGlobBytes {
		return "*", false
	}
	return string(g.text), g.exact
}

// EscapeGlob returns a glob that matches only the text.
func EscapeGlob(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(text)
}

type globber struct {
	text  []byte
	exact bool
	star  int // the length of text just after its last *
}

// anything never writes **, which stands for folders.
func (g *globber) anything(exact bool) {
	if g.exact = g.exact && exact; !g.endsInStar() {
		g.text = append(g.text, '*')
		g.star = len(g.text)
	}
}

func (g *globber) endsInStar() bool { return g.star > 0 && g.star == len(g.text) }

func isAny(re *syntax.Regexp) bool {
	if re.Op == syntax.OpCapture {
		return isAny(re.Sub[0])
	}
	return re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL
}

// write keeps stars out of braces, where two could meet.
func (g *globber) write(re *syntax.Regexp, inBraces bool) {
	switch {
	case len(g.text) > maxGlobBytes:
	case g.endsInStar() && isFinite(re) && regexp.MustCompile(re.String()).MatchString(""):
		// The star covers it, and doublestar would not let *{,b} match nothing.
	case isAny(re):
		g.text = append(g.text, '?')
	case re.Op == syntax.OpLiteral:
		g.literal(re, inBraces)
	case re.Op == syntax.OpCharClass:
		g.class(re.Rune)
	case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture || re.Op == syntax.OpEmptyMatch:
		for _, sub := range re.Sub {
			g.write(sub, inBraces)
		}
	case re.Op == syntax.OpPlus:
		g.write(re.Sub[0], inBraces)
		g.anything(isAny(re.Sub[0]))
	case re.Op == syntax.OpStar:
		g.anything(isAny(re.Sub[0]))
	case (re.Op == syntax.OpAlternate || re.Op == syntax.OpQuest) && isFinite(re):
		g.choices(re)
	default:
		g.anything(false)
	}
}

func isFinite(re *syntax.Regexp) bool {
	for _, sub := range re.Sub {
		if !isFinite(sub) {
			return false
		}
	}
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpEmptyMatch,
		syntax.OpConcat, syntax.OpCapture, syntax.OpAlternate, syntax.OpQuest:
		return true
	}
	return false
}

func (g *globber) choices(re *syntax.Regexp) {
	g.text = append(g.text, '{')
	for i, sub := range re.Sub {
		if i > 0 || re.Op == syntax.OpQuest {
			g.text = append(g.text, ',')
		}
		g.write(sub, true)
	}
	g.text = append(g.text, '}')
}

func (g *globber) literal(re *syntax.Regexp, inBraces bool) {
	for _, r := range re.Rune {
		switch lower, upper := unicode.ToLower(r), unicode.ToUpper(r); {
		case re.Flags&syntax.FoldCase != 0 && lower != upper:
			g.text = append(g.text, "["+string(lower)+string(upper)+"]"...)
		case r == '/' || r == ',' && inBraces:
			g.text, g.exact = append(g.text, '?'), false
		default:
			g.text = append(g.text, EscapeGlob(string(r))...)
		}
	}
}

// class spells out only ranges of letters, digits and a few signs that mean nothing in a glob.
func (g *globber) class(ranges []rune) {
	text := "["
	for i, r := range ranges {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' {
			text = ""
			break
		}
		if i%2 == 0 {
			text += string(r)
		} else if r != ranges[i-1] {
			text += "-" + string(r)
		}
	}
	if len(text) <= 1 {
		g.text, g.exact = append(g.text, '?'), false
		return
	}
	g.text = append(g.text, text+"]"...)
}
