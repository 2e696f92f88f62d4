package hclconfig

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/millrace/millrace/pipelines/internal/expr"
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

// local is settled when first needed, so that locals may stand in any order.
type local struct {
	attribute         *hclsyntax.Attribute
	settling, settled bool
	circular          bool
	// perEvent says that it is compiled into each expression that names it.
	perEvent bool
	// value is unknown if it is perEvent or had an error.
	value cty.Value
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
		s.locals[name] = &local{attribute: attribute, value: cty.DynamicVal}
	}
	for _, name := range slices.Sorted(maps.Keys(s.locals)) {
		s.settle(s.locals[name])
	}
	return s
}

func (s *Scope) settle(l *local) *local {
	switch {
	case l.settled || l.circular:
	case l.settling:
		s.problems.Errorf(l.attribute.NameRange, "local.%s depends on itself", l.attribute.Name)
		l.circular = true
	default:
		l.settling = true
		if expression := l.attribute.Expr; s.perEventPart(expression) != nil {
			l.perEvent = expr.Check(eventScope{s, s.problems}, expression)
		} else {
			l.value = s.evaluate(expression)
		}
		l.settled = true
	}
	return l
}

// evaluate returns an expression's value, which is not wholly known if an error has been reported.
func (s *Scope) evaluate(expression hclsyntax.Expression) cty.Value {
	if part := s.perEventPart(expression); part != nil {
		s.problems.Errorf(part.Range(), "this is worked out for each event, and the attribute only once; "+
			"an interceptor, a route's when, and a sink's topic, key, partition or path can depend on the event")
		return cty.DynamicVal
	}
	locals := map[string]cty.Value{}
	resolved := true
	for _, reference := range expression.Variables() {
		resolved = s.resolve(reference, locals) && resolved
	}
	if !resolved || s.interpolatesNumber(expression) {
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

// interpolatesNumber reports "${1}", which is meant as a pattern's group and would give the text 1.
func (s *Scope) interpolatesNumber(expression hclsyntax.Expression) (found bool) {
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		var parts []hclsyntax.Expression
		switch node := node.(type) {
		case *hclsyntax.TemplateExpr:
			parts = node.Parts
		case *hclsyntax.TemplateWrapExpr:
			parts = append(parts, node.Wrapped)
		}
		for _, part := range parts {
			if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.Number && !found {
				s.problems.Errorf(part.Range(), "${%[1]s} gives the text %[1]s; for a pattern's group or a shell's argument, write $${%[1]s}", s.problems.source(part.Range()))
				found = true
			}
		}
		return nil
	})
	return found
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
	root, name, at := reference.RootName(), expr.StepName(reference, 1), reference.SourceRange()
	_, isChannel := s.channels[name]
	_, rootIsChannel := s.channels[root]
	switch {
	case root == "channel" && isChannel:
		return true
	case root == "channel":
		s.problems.Unknown(at, "channel", name, slices.Collect(maps.Keys(s.channels)))
	case root == "local" && s.locals[name] != nil:
		locals[name] = s.settle(s.locals[name]).value
		return true
	case root == "local":
		s.problems.Unknown(at, "local", name, slices.Collect(maps.Keys(s.locals)))
	case rootIsChannel:
		s.problems.Errorf(at, "unknown name %q; did you mean channel.%s?", root, root)
	case len(reference) == 1 && bytes.HasSuffix(s.problems.sources[at.Filename][:at.Start.Byte], []byte("${")):
		s.problems.Errorf(at, "unknown name %[1]s; write event.headers.%[1]s, local.%[1]s or env(%[1]q), or $${%[1]s} for this very text", root)
	case len(reference) == 1:
		s.problems.Errorf(at, "unknown name %s; text needs quotes: %q", root, root)
	default:
		s.problems.Unknown(reference[0].SourceRange(), "name", root, []string{"channel", "event", "local"})
	}
	return false
}
