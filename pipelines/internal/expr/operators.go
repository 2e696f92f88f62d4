package expr

import (
	"errors"
	"math"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
)

var arithmetic = map[*hclsyntax.Operation]func(a, b float64) float64{
	hclsyntax.OpAdd:      func(a, b float64) float64 { return a + b },
	hclsyntax.OpSubtract: func(a, b float64) float64 { return a - b },
	hclsyntax.OpMultiply: func(a, b float64) float64 { return a * b },
	hclsyntax.OpDivide:   func(a, b float64) float64 { return a / b },
	hclsyntax.OpModulo:   modulo,
}

// modulo takes the short way for integers, for which math.Mod is slow.
func modulo(a, b float64) float64 {
	if x, y := int64(a), int64(b); float64(x) == a && float64(y) == b && y != 0 {
		return float64(x % y)
	}
	return math.Mod(a, b)
}

var orders = map[*hclsyntax.Operation]func(a, b float64) bool{
	hclsyntax.OpLessThan:           func(a, b float64) bool { return a < b },
	hclsyntax.OpLessThanOrEqual:    func(a, b float64) bool { return a <= b },
	hclsyntax.OpGreaterThan:        func(a, b float64) bool { return a > b },
	hclsyntax.OpGreaterThanOrEqual: func(a, b float64) bool { return a >= b },
}

func (c *compiler) compileBinary(e *hclsyntax.BinaryOpExpr) *node {
	at, left, right := e.Range(), c.compile(e.LHS), c.compile(e.RHS)
	switch e.Op {
	case hclsyntax.OpEqual:
		return c.equal(left, right, at)
	case hclsyntax.OpNotEqual:
		return not(c.equal(left, right, at), at)
	case hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalOr:
		a, b, decisive := c.as(kindBool, left).eval, c.as(kindBool, right).eval, e.Op == hclsyntax.OpLogicalOr
		return &node{kind: kindBool, at: at, eval: func(f *frame) value {
			if v := a(f); v.truth() == decisive {
				return v
			}
			return b(f)
		}}
	}
	if e.Op == hclsyntax.OpAdd && left.kind == kindText && right.kind == kindText {
		return c.errorf(at, `+ adds numbers; join text in a template, as "${a}${b}", or convert it with tonumber(...)`)
	}
	a, b := c.as(kindNumber, left).eval, c.as(kindNumber, right).eval
	if holds, ok := orders[e.Op]; ok {
		return &node{kind: kindBool, at: at, eval: func(f *frame) value { return boolean(holds(a(f).number, b(f).number)) }}
	}
	operate, inexact := arithmetic[e.Op], failure(at, "a division by zero, or a result too large to be exact")
	return &node{kind: kindNumber, at: at, eval: func(f *frame) value {
		if result := operate(a(f).number, b(f).number); math.Abs(result) < maxExact {
			return value{number: result}
		}
		return f.fail(inexact)
	}}
}

func (c *compiler) compileUnary(e *hclsyntax.UnaryOpExpr) *node {
	operand := c.compile(e.Val)
	if e.Op == hclsyntax.OpLogicalNot {
		return not(c.as(kindBool, operand), e.Range())
	}
	return numeric(func(n float64) float64 { return -n })(c, []*node{operand}, e.Range())
}

func not(n *node, at hcl.Range) *node {
	return &node{kind: kindBool, at: at, eval: func(f *frame) value { return boolean(!n.eval(f).truth()) }}
}

func (c *compiler) equal(left, right *node, at hcl.Range) *node {
	if left.kind == kindNull {
		left, right = right, left
	}
	c.checkComparable(left, right)
	a, b := left.eval, right.eval
	if right.kind != kindNull {
		return &node{kind: kindBool, at: at, eval: func(f *frame) value { return boolean(a(f) == b(f)) }}
	}
	if left.neverNull {
		return c.errorf(at, `a header is never null; a missing one is ""`)
	}
	return &node{kind: kindBool, at: at, eval: func(f *frame) value {
		_, err := f.attempt(a)
		if err != nil && !errors.Is(err, component.ErrNull) {
			return f.fail(err)
		}
		return boolean(err != nil)
	}}
}

// checkComparable refuses what HCL would find unequal for every event.
func (c *compiler) checkComparable(a, b *node) {
	for _, n := range []*node{a, b} {
		if n.kind == kindList || n.kind == kindMap {
			c.errorf(n.at, "%s can't be compared; name one of its elements", n.kind)
		}
	}
	if a.kind != b.kind && a.kind != kindNull && b.kind != kindNull {
		c.errorf(b.at, "%s never equals %s; put the value in quotes, or convert with tonumber(...) or tostring(...)", a.kind, b.kind)
	}
}
