package hclconfig

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// ChannelName is a settings field that is written as a reference: channel.buffer.
type ChannelName string

var channelType = cty.Capsule("channel", reflect.TypeFor[ChannelName]())

// Scope evaluates the expressions of one set of files.
type Scope struct {
	problems *Problems
	channels map[string]cty.Value
	locals   map[string]*local
	claims   map[string]string // resource to the block that has it
}

// local is evaluated when first needed, so that locals may stand in any order.
type local struct {
	attribute  *hclsyntax.Attribute
	evaluating bool
	value      *cty.Value // unknown if it had an error
}

// NewScope evaluates the locals blocks, in a scope where these channels can be named.
func NewScope(localsBlocks []*hclsyntax.Block, channels []string, problems *Problems) *Scope {
	s := &Scope{problems: problems, channels: map[string]cty.Value{}, locals: map[string]*local{}, claims: map[string]string{}}
	for _, name := range channels {
		s.channels[name] = cty.CapsuleVal(channelType, new(ChannelName(name)))
	}
	all := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, block := range localsBlocks {
		merge(all, block.Body, problems)
	}
	for _, nested := range all.Blocks {
		problems.Errorf(nested.TypeRange, "locals holds only values; write %s = { ... }", nested.Type)
	}
	for name, attribute := range all.Attributes {
		s.locals[name] = &local{attribute: attribute}
	}
	for _, name := range slices.Sorted(maps.Keys(s.locals)) {
		s.localValue(s.locals[name])
	}
	return s
}

func (s *Scope) localValue(l *local) cty.Value {
	if l.value != nil {
		return *l.value
	}
	if l.evaluating {
		s.problems.Errorf(l.attribute.NameRange, "local.%s depends on itself", l.attribute.Name)
		return cty.DynamicVal
	}
	l.evaluating = true
	l.value = new(s.evaluate(l.attribute.Expr))
	return *l.value
}

// evaluate returns an expression's value, which is not wholly known if an error has been reported.
func (s *Scope) evaluate(expression hcl.Expression) cty.Value {
	locals := map[string]cty.Value{}
	resolved := true
	for _, reference := range expression.Variables() {
		resolved = s.resolve(reference, locals) && resolved
	}
	if !resolved {
		return cty.DynamicVal
	}
	context := &hcl.EvalContext{
		Variables: map[string]cty.Value{"channel": cty.ObjectVal(s.channels), "local": cty.ObjectVal(locals)},
		Functions: functionsFor(expression.Range().Filename),
	}
	value, diagnostics := expression.Value(context)
	s.problems.add(diagnostics...)
	if diagnostics.HasErrors() || s.repeatsKey(expression, context) {
		return cty.DynamicVal
	}
	return value
}

// repeatsKey reports a map with a key written twice, of which HCL would keep the last in silence.
func (s *Scope) repeatsKey(expression hcl.Expression, context *hcl.EvalContext) bool {
	pairs, _ := hcl.ExprMap(expression) // none unless it is a map
	seen := map[string]bool{}
	for _, pair := range pairs {
		value, _ := pair.Key.Value(context)
		if !value.IsKnown() {
			continue
		}
		key, _ := textOf(value) // HCL has checked it
		if seen[key] {
			s.problems.Errorf(pair.Key.Range(), "the key %q is given twice", key)
			return true
		}
		seen[key] = true
	}
	return false
}

// resolve checks a reference, and adds the local that it names, if any, to locals.
func (s *Scope) resolve(reference hcl.Traversal, locals map[string]cty.Value) bool {
	root, name, at := reference.RootName(), stepName(reference, 1), reference.SourceRange()
	_, isChannel := s.channels[name]
	_, rootIsChannel := s.channels[root]
	switch {
	case root == "channel" && isChannel:
		return true
	case root == "channel":
		s.problems.Unknown(at, "channel", name, slices.Collect(maps.Keys(s.channels)))
	case root == "local" && s.locals[name] != nil:
		locals[name] = s.localValue(s.locals[name])
		return true
	case root == "local":
		s.problems.Unknown(at, "local", name, slices.Collect(maps.Keys(s.locals)))
	case root == "event":
		s.problems.Errorf(at, "this value can't depend on the event; only a sink's key can")
	case rootIsChannel:
		s.problems.Errorf(at, "unknown name %q; did you mean channel.%s?", root, root)
	case len(reference) == 1:
		s.problems.Errorf(at, "unknown name %s; text needs quotes: %q", root, root)
	default:
		s.problems.Unknown(reference[0].SourceRange(), "name", root, []string{"channel", "local"})
	}
	return false
}

// stepName returns the name in step i of a.b or a["b"], or nothing.
func stepName(reference hcl.Traversal, i int) string {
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
