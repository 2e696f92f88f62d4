package hclconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/expr"
)

type digest [sha256.Size]byte

func digestOf(meaning string) digest { return sha256.Sum256([]byte(meaning)) }

// Differences returns the attributes and nested blocks whose values differ in another block of the same type. How a
// value is written does not count, nor whether it is a default. Blocks that the caller decodes are not compared.
func (b *Block) Differences(other *Block) (names []string) {
	for _, name := range keysOfBoth(b.meanings, other.meanings) {
		if b.meanings[name] != other.meanings[name] {
			names = append(names, name)
		}
	}
	for _, name := range keysOfBoth(b.nested, other.nested) {
		if ours, theirs := b.nested[name], other.nested[name]; ours == nil || theirs == nil || ours.Differences(theirs) != nil {
			names = append(names, name)
		}
	}
	return names
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// plainMeaning is empty for a field that is not made of texts, numbers and truth values alone.
func plainMeaning(field reflect.Value) string {
	t := field.Type()
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() > reflect.Uint64 && t.Kind() != reflect.String {
		return ""
	}
	text, _ := json.Marshal(field.Interface()) // empty if it fails
	return string(text)
}

func valueMeaning(value cty.Value) string {
	switch {
	case value.IsNull():
		return "null"
	case value.Type() == channelType:
		return "channel." + string(*value.EncapsulatedValue().(*ChannelName))
	case !value.CanIterateElements():
		return value.GoString()
	}
	var text strings.Builder
	for key, element := range value.Elements() {
		fmt.Fprintf(&text, "%s=%s,", valueMeaning(key), valueMeaning(element))
	}
	return "[" + text.String() + "]"
}

// compiledMeaning is that of an attribute that may depend on the event, once it has compiled into field.
func (s *Scope) compiledMeaning(expression hclsyntax.Expression, field reflect.Value) string {
	if s.problems.Errors() > 0 {
		return ""
	}
	// The compiler does not evaluate every part that this does, so the errors here are nobody's.
	quiet := *s
	quiet.problems = &Problems{sources: s.problems.sources}
	d := &describer{scope: &quiet, spelt: map[string]bool{}}
	if path, ok := field.Interface().(component.PathText); ok {
		fmt.Fprintf(&d.text, "%q", path.Dir())
	}
	_ = hclsyntax.Walk(expression, d)
	d.spell(expression)
	return d.text.String()
}

// describer writes an expression's tree, with values in place of the parts that don't depend on the event.
type describer struct {
	scope *Scope
	text  strings.Builder
	// skipping is the node whose children are passed over.
	skipping hclsyntax.Node
	spelt    map[string]bool // locals
}

func (d *describer) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if d.skipping != nil {
		return nil
	}
	if e, ok := node.(hclsyntax.Expression); ok && d.scope.perEventPart(e) == nil {
		if value := d.scope.evaluate(e); value.IsWhollyKnown() {
			d.text.WriteString(valueMeaning(value) + ",")
			d.skipping = node
			return nil
		}
	}
	fmt.Fprintf(&d.text, "%T(", node)
	switch e := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		fmt.Fprint(&d.text, e.Name, e.ExpandFinal)
	case *hclsyntax.BinaryOpExpr:
		fmt.Fprintf(&d.text, "%p", e.Op)
	case *hclsyntax.UnaryOpExpr:
		fmt.Fprintf(&d.text, "%p", e.Op)
	case *hclsyntax.RelativeTraversalExpr:
		d.writeSteps(e.Traversal)
	case *hclsyntax.ScopeTraversalExpr:
		if l := d.scope.localOf(e); l != nil {
			_ = hclsyntax.Walk(l.attribute.Expr, d)
			d.writeSteps(e.Traversal[2:])
		} else {
			d.writeSteps(e.Traversal)
		}
	}
	return nil
}

func (d *describer) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if d.skipping == nil {
		d.text.WriteString("),")
	} else if _, isExpression := node.(hclsyntax.Expression); isExpression && node == d.skipping {
		d.skipping = nil
	}
	return nil
}

func (d *describer) writeSteps(steps hcl.Traversal) {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			d.text.WriteString(valueMeaning(cty.StringVal(step.Name)))
		case hcl.TraverseIndex:
			d.text.WriteString(valueMeaning(step.Key))
		}
	}
}

// spell adds the literals that a value can't stand for, since it is normalised and they reach the event as written.
func (d *describer) spell(expression hclsyntax.Expression) {
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		switch e := node.(type) {
		case *hclsyntax.LiteralValueExpr:
			if e.Val.Type() != cty.String {
				break
			}
			if written := expr.Unnormalised(e.Val.AsString(), d.scope.problems.source(e.Range())); written != e.Val.AsString() {
				fmt.Fprintf(&d.text, "%d:%q", e.Range().Start.Byte-expression.Range().Start.Byte, written)
			}
		case *hclsyntax.ScopeTraversalExpr:
			if l := d.scope.localOf(e); l != nil && !d.spelt[l.attribute.Name] {
				d.spelt[l.attribute.Name] = true
				d.spell(l.attribute.Expr)
			}
		}
		return nil
	})
}

func (s *Scope) localOf(reference *hclsyntax.ScopeTraversalExpr) *local {
	if reference.Traversal.RootName() != "local" {
		return nil
	}
	return s.locals[expr.StepName(reference.Traversal, 1)]
}
