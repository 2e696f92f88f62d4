package expr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/internal/pattern"
)

// PatternText returns the value of an expression that is a pattern. The line end that closes a heredoc or a
// file is no part of it: with it, the pattern would match nothing, and a mask would hide nothing.
func PatternText(scope Scope, expression hclsyntax.Expression, text string) string {
	if !strings.HasSuffix(text, "\n") {
		return text
	}
	c := &compiler{scope: scope}
	return c.patternText(c.compile(expression), text)
}

func (c *compiler) patternText(n *node, text string) string {
	if source := string(c.scope.Source(n.at)); strings.HasPrefix(source, "<<") || strings.HasPrefix(source, "file(") {
		return strings.TrimRight(text, "\r\n")
	}
	return text
}

// pattern returns one that matches nothing of use after an error.
func (c *compiler) pattern(n *node) *pattern.Regexp {
	p := new(pattern.Regexp)
	if err := p.UnmarshalText([]byte(c.patternText(n, c.literal(n, "a regular expression")))); err != nil {
		c.errorf(n.at, "%v", err)
		p.Regexp = regexp.MustCompile("")
	}
	return p
}

func compileMatches(c *compiler, args []*node, at hcl.Range) *node {
	p, text := c.pattern(args[0]), c.text(args[1])
	return &node{kind: kindBool, at: at, eval: func(f *frame) value { return boolean(p.MatchString(text(f).text)) }}
}

// compileRegex gives the first match or, where the pattern has groups, a list or a map of those.
func compileRegex(c *compiler, args []*node, at hcl.Range) *node {
	p, eval := c.pattern(args[0]), c.text(args[1])
	noMatch := failure(at, "the pattern does not match; try(...) takes a default")
	group := func(number int) *node {
		return &node{kind: kindText, at: at, eval: func(f *frame) value {
			text := eval(f).text
			switch bounds := p.FindStringSubmatchIndex(text); {
			case bounds == nil:
				return f.fail(noMatch)
			case bounds[2*number] < 0:
				return value{}
			default:
				return value{text: text[bounds[2*number]:bounds[2*number+1]]}
			}
		}}
	}
	names := p.SubexpNames()[1:]
	if len(names) == 0 {
		return group(0)
	}
	groups := newList(nil, at)
	if slices.Max(names) != "" {
		groups = newMap(at)
	}
	for i, name := range names {
		if groups.kind == kindList {
			groups.items = append(groups.items, group(i+1))
		} else if name != "" {
			groups.add(name, group(i+1))
		}
	}
	groups.eval = group(0).eval // for can(...)
	return groups
}

func compileRegexReplace(c *compiler, args []*node, at hcl.Range) *node {
	text, p, with := c.text(args[0]), c.pattern(args[1]), []byte(c.literal(args[2], "the replacement"))
	if err := p.CheckReplacement(string(with)); err != nil {
		return c.errorf(args[2].at, "%v", err)
	}
	tooLong := failure(at, errTooLong)
	return &node{kind: kindText, at: at, eval: func(f *frame) value {
		v := text(f)
		switch grown, replaced, err := p.AppendReplaced(f.scratch, asBytes(v.text), with, maxTextBytes); {
		case err != nil:
			return f.fail(tooLong)
		case replaced:
			return f.keep(grown)
		}
		return v
	}}
}
