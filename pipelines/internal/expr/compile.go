// Package expr compiles HCL expressions over an event to closures. HCL's own evaluator costs
// microseconds an event, fails on a missing header, and normalises Unicode; it is left only the
// parts that don't depend on the event, once.
//
// Every part has a kind that is known when it compiles, so an evaluation checks no types, and
// allocates nothing unless a regular expression has to report where it matched.
package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxParts bounds an expression with its locals written out, and so the work that it does per event.
const maxParts = 200_000

// Scope is the pipeline files around an expression.
type Scope interface {
	// PerEvent reports whether an expression needs this package: it names the event or a local that
	// does, or calls a function that HCL's evaluator is not given.
	PerEvent(hclsyntax.Expression) bool
	// Evaluate returns the value of any other. It is not wholly known if an error has been reported.
	Evaluate(hclsyntax.Expression) cty.Value
	// Local returns a local's expression, or nil if it has none that can be used.
	Local(name string) hclsyntax.Expression
	// Functions names what Evaluate can call.
	Functions() []string
	// Source returns the text of a part of a file.
	Source(hcl.Range) []byte

	Errorf(at hcl.Range, format string, args ...any)
	Unknown(at hcl.Range, kind, name string, known []string)
}

// compiler compiles one expression, and reports its first error.
type compiler struct {
	scope  Scope
	inputs Inputs
	parts  int
	failed bool
}

func (c *compiler) errorf(at hcl.Range, format string, args ...any) *node {
	if !c.failed {
		c.scope.Errorf(at, format, args...)
	}
	c.failed = true
	return null(at)
}

func (c *compiler) unknown(at hcl.Range, kind, name string, known []string) *node {
	if !c.failed {
		c.scope.Unknown(at, kind, name, known)
	}
	c.failed = true
	return null(at)
}

// placedError is a failure at run time. It holds nothing of the event, so that equal failures share a dead letter.
type placedError struct {
	at   hcl.Range
	text string
}

func failure(at hcl.Range, text string) error { return &placedError{at, text} }

// HasPlace reports whether err is an expression's, and so begins with its place in the pipeline file.
func HasPlace(err error) bool {
	_, placed := errors.AsType[*placedError](err)
	return placed
}

func (e *placedError) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.at.Filename, e.at.Start.Line, e.at.Start.Column, e.text)
}

func (c *compiler) spend(at hcl.Range, parts int) {
	if c.parts += parts; c.parts > maxParts {
		c.errorf(at, "with its locals written out, this expression has more than %d parts", maxParts)
	}
}

func (c *compiler) compile(expression hclsyntax.Expression) *node {
	at := expression.Range()
	if c.spend(at, 1); c.failed {
		return null(at)
	}
	if n := c.compileVerbatim(expression); n != nil {
		return n
	}
	if !c.scope.PerEvent(expression) {
		return c.fromValue(c.scope.Evaluate(expression), at)
	}
	switch e := expression.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return c.compileEvent(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return c.traverse(c.compile(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return c.index(c.compile(e.Collection), c.compile(e.Key), at)
	case *hclsyntax.ParenthesesExpr:
		return c.compile(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return c.compile(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		return c.concatenate(each(e.Parts, c.compile), at)
	case *hclsyntax.ConditionalExpr:
		return c.compileConditional(e)
	case *hclsyntax.BinaryOpExpr:
		return c.compileBinary(e)
	case *hclsyntax.UnaryOpExpr:
		return c.compileUnary(e)
	case *hclsyntax.FunctionCallExpr:
		return c.compileCall(e)
	}
	return c.errorf(at, "for and splat expressions can't depend on the event; write the cases out, or use lookup or contains")
}

// compileVerbatim takes the forms whose text must reach the event as it is written, whether or not they
// depend on it. It returns nil for others.
func (c *compiler) compileVerbatim(expression hclsyntax.Expression) *node {
	at := expression.Range()
	switch e := expression.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			return fixedText(Unnormalised(e.Val.AsString(), c.scope.Source(at)), at)
		}
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return fixedText(c.compile(e.Parts[0]).prefix, at)
		}
	case *hclsyntax.TupleConsExpr:
		return newList(each(e.Exprs, c.compile), at)
	case *hclsyntax.ObjectConsExpr:
		return c.compileMap(e)
	case *hclsyntax.ScopeTraversalExpr:
		if e.Traversal.RootName() != "local" {
			break
		}
		if local := c.scope.Local(StepName(e.Traversal, 1)); local != nil {
			return c.traverse(c.compile(local), e.Traversal[2:])
		}
	}
	return nil
}

// Unnormalised undoes HCL's Unicode normalisation of a literal, which would keep it from matching
// events that hold the characters that were written.
func Unnormalised(parsed string, source []byte) string {
	text, diagnostics := hclsyntax.ParseStringLiteralToken(hclsyntax.Token{Type: hclsyntax.TokenQuotedLit, Bytes: source})
	if diagnostics.HasErrors() || cty.NormalizeString(text) != parsed {
		return parsed
	}
	return text
}

func (c *compiler) fromValue(v cty.Value, at hcl.Range) *node {
	c.spend(at, 1)
	switch t := v.Type(); {
	case !v.IsWhollyKnown():
		c.failed = true
		return null(at)
	case v.IsNull():
		return null(at)
	case t == cty.String:
		return fixedText(v.AsString(), at)
	case t == cty.Bool:
		return fixed(kindBool, boolean(v.True()), at)
	case t == cty.Number:
		number, _ := v.AsBigFloat().Float64()
		if number >= maxExact || number <= -maxExact {
			return c.errorf(at, "the number is too large to be exact; the limit is 2^53, so put it in quotes")
		}
		return fixed(kindNumber, value{number: number}, at)
	case t.IsObjectType() || t.IsMapType():
		m := newMap(at)
		for key, element := range v.Elements() {
			m.add(key.AsString(), c.fromValue(element, at))
		}
		return m
	case v.CanIterateElements():
		return newList(each(v.AsValueSlice(), func(element cty.Value) *node { return c.fromValue(element, at) }), at)
	}
	return c.errorf(at, "a %s can't be part of this expression", v.Type().FriendlyName())
}

func (c *compiler) compileConditional(e *hclsyntax.ConditionalExpr) *node {
	condition := c.as(kindBool, c.compile(e.Condition))
	if settled := condition.constant; settled != nil && settled.truth() {
		return c.compile(e.TrueResult)
	} else if settled != nil {
		return c.compile(e.FalseResult)
	}
	options := []*node{c.compile(e.TrueResult), c.compile(e.FalseResult)}
	return c.choose(e.Range(), func(f *frame) int {
		if condition.eval(f).truth() {
			return 0
		}
		return 1
	}, options)
}

func (c *compiler) concatenate(parts []*node, at hcl.Range) *node {
	parts = each(parts, func(part *node) *node { return c.as(kindText, part) })
	tooLong := failure(at, errTooLong)
	n := &node{
		kind: kindText, at: at,
		eval: joined(each(parts, evalOf), tooLong), guarded: joined(each(parts, (*node).escaped), tooLong),
	}
	for _, part := range parts {
		if n.prefix += part.prefix; part.constant == nil {
			break
		}
	}
	return n
}

const errTooLong = "the text would be longer than 64MiB"

// joined works all parts out before it copies any, since they too may write to the scratch space.
func joined(parts []evaluator, tooLong error) evaluator {
	return func(f *frame) value {
		first, size := len(f.pieces), 0
		for _, part := range parts {
			piece := part(f).text
			f.pieces, size = append(f.pieces, piece), size+len(piece)
		}
		pieces := f.pieces[first:]
		f.pieces = f.pieces[:first]
		if size > maxTextBytes {
			return f.fail(tooLong)
		}
		grown := slices.Grow(f.scratch, size)
		for _, piece := range pieces {
			grown = append(grown, piece...)
		}
		return f.keep(grown)
	}
}

// StepName returns the name in step i of a.b or a["b"], or nothing.
func StepName(reference hcl.Traversal, i int) string {
	if i >= len(reference) {
		return ""
	}
	switch step := reference[i].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}
