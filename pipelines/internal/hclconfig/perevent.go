package hclconfig

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/expr"
)

// Expression is an attribute that may depend on the event, or one key of such a map.
type Expression struct {
	Attribute, Key string
	// Compiled is a component.Text, Int, Bool or PathText.
	Compiled component.Expression
}

// Reads returns what the value depends on.
func (e Expression) Reads() expr.Inputs {
	return e.Compiled.(interface{ Reads() expr.Inputs }).Reads()
}

// Expressions returns those that the block sets, in the order of their names.
func (b *Block) Expressions() []Expression { return b.expressions }

// compileAttribute sets a field that may depend on the event. It reports whether the field is one, and
// whether it is now set.
func (b *Block) compileAttribute(attribute *hclsyntax.Attribute, f field) (compiles, set bool) {
	scope, name := eventScope{b.scope, b.scope.problems}, attribute.Name
	var ok bool
	var compiled any
	switch f.value.Addr().Interface().(type) {
	case *component.Text:
		compiled, ok = expr.Text(scope, attribute.Expr)
	case *component.Bool:
		compiled, ok = expr.Bool(scope, attribute.Expr)
	case *component.Int:
		compiled, ok = expr.Int(scope, attribute.Expr, name, intTag(f.tag, "min", math.MinInt64), intTag(f.tag, "max", math.MaxInt64))
	case *component.PathText:
		compiled, ok = expr.Path(scope, attribute.Expr, func(path string) (string, error) { return Resolve(path, attribute.SrcRange.Filename) })
	case *map[string]component.Text:
		var texts map[string]component.Text
		if texts, ok = expr.Texts(scope, attribute.Expr); ok && texts != nil {
			compiled = texts
		}
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			b.expressions = append(b.expressions, Expression{name, key, texts[key]})
		}
	default:
		return false, false
	}
	if b.failed[name] = !ok; compiled == nil {
		return true, false
	}
	if one, single := compiled.(component.Expression); single {
		b.expressions = append(b.expressions, Expression{Attribute: name, Compiled: one})
	}
	f.value.Set(reflect.ValueOf(compiled))
	return true, true
}

func intTag(tag reflect.StructTag, name string, unset int64) int64 {
	if bound, err := strconv.ParseInt(tag.Get(name), 10, 64); err == nil {
		return bound
	}
	return unset
}

// perEventPart returns the first part of an expression that HCL's evaluator can't work out, or nil.
func (s *Scope) perEventPart(expression hclsyntax.Expression) (part hclsyntax.Node) {
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if part == nil && s.isPerEvent(node) {
			part = node
		}
		return nil
	})
	return part
}

func (s *Scope) isPerEvent(node hclsyntax.Node) bool {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		return expr.IsFunction(node.Name) && !slices.Contains(functionNames, node.Name)
	case *hclsyntax.ScopeTraversalExpr:
		root := node.Traversal.RootName()
		l := s.locals[expr.StepName(node.Traversal, 1)]
		return root == "event" || root == "local" && l != nil && s.settle(l).perEvent
	}
	return false
}

var functionNames = slices.Collect(maps.Keys(functionsFor("")))

// eventScope is the scope as the compiler sees it.
type eventScope struct {
	scope *Scope
	*Problems
}

func (s eventScope) PerEvent(e hclsyntax.Expression) bool      { return s.scope.perEventPart(e) != nil }
func (s eventScope) Evaluate(e hclsyntax.Expression) cty.Value { return s.scope.evaluate(e) }
func (s eventScope) Functions() []string                       { return slices.Clone(functionNames) }
func (s eventScope) Source(at hcl.Range) []byte                { return s.source(at) }

func (s eventScope) Local(name string) hclsyntax.Expression {
	if l := s.scope.locals[name]; l != nil && (s.scope.settle(l).perEvent || l.value.IsWhollyKnown()) {
		return l.attribute.Expr
	}
	return nil
}
