package expr

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Each function here compiles one type of setting. It returns false after it has reported an error,
// and nil with true for an expression that is null whatever the event.

// program is a compiled expression.
type program struct {
	Inputs
	eval evaluator
	// constant is nil unless the expression reads nothing.
	constant *value
}

// finish works out an expression that reads nothing, so that its failure is the pipeline file's.
func (c *compiler) finish(n *node) (*program, bool) {
	p := &program{Inputs: c.inputs, eval: n.eval}
	if c.failed || n.kind == kindNull {
		return nil, !c.failed
	}
	if !c.inputs.none() {
		return p, true
	}
	v, err := new(frame).attempt(n.eval)
	if errors.Is(err, component.ErrNull) {
		return nil, true
	} else if placed, ok := errors.AsType[*placedError](err); ok {
		c.errorf(placed.at, "%s", placed.text)
		return nil, false
	}
	p.constant, p.eval = &v, func(*frame) value { return v }
	return p, true
}

func (p *program) fixed() (value, bool) {
	if p.constant == nil {
		return value{}, false
	}
	return *p.constant, true
}

// Check reports what keeps an expression of any type from compiling.
func Check(scope Scope, expression hclsyntax.Expression) bool {
	c := &compiler{scope: scope}
	c.compile(expression)
	return !c.failed
}

// Text compiles a component.Text.
func Text(scope Scope, expression hclsyntax.Expression) (component.Text, bool) {
	c := &compiler{scope: scope}
	p, ok := c.finish(c.as(kindText, c.compile(expression)))
	if p == nil {
		return nil, ok
	}
	return textProgram{p}, true
}

type textProgram struct{ *program }

func (p textProgram) Constant() (string, bool) {
	v, ok := p.fixed()
	return v.text, ok
}

func (p textProgram) Append(dst []byte, b *event.Batch, i int) ([]byte, error) {
	f := newFrame(b, i)
	if v := p.eval(f); f.err == nil {
		dst = append(dst, v.text...)
	}
	return dst, f.finish()
}

// Texts compiles a map of component.Text. Each has its own inputs, and those that are null are left out.
func Texts(scope Scope, expression hclsyntax.Expression) (map[string]component.Text, bool) {
	texts := map[string]component.Text{}
	c := &compiler{scope: scope}
	if e, ok := written(scope, expression).(*hclsyntax.ObjectConsExpr); ok {
		c.compileMap(e) // for its errors
		for _, item := range e.Items {
			if key := c.keyOf(item); !c.failed {
				text, ok := Text(scope, item.ValueExpr)
				if c.failed = !ok; text != nil {
					texts[key] = text
				}
			}
		}
		return texts, !c.failed
	}
	m := c.compile(expression)
	if m.kind == kindNull {
		return nil, !c.failed
	} else if m.keys == nil {
		c.errorf(m.at, `a map with fixed keys is needed here; write { "name" = value }`)
	}
	for key, i := range m.keys {
		if p, _ := c.finish(c.as(kindText, m.items[i])); p != nil {
			texts[key] = textProgram{p}
		}
	}
	return texts, !c.failed
}

// written follows a reference to a local to its expression.
func written(scope Scope, expression hclsyntax.Expression) hclsyntax.Expression {
	if e, ok := expression.(*hclsyntax.ScopeTraversalExpr); ok && len(e.Traversal) == 2 && e.Traversal.RootName() == "local" {
		if local := scope.Local(StepName(e.Traversal, 1)); local != nil {
			return written(scope, local)
		}
	}
	return expression
}

// Bool compiles a component.Bool.
func Bool(scope Scope, expression hclsyntax.Expression) (component.Bool, bool) {
	c := &compiler{scope: scope}
	p, ok := c.finish(c.as(kindBool, c.compile(expression)))
	if p == nil {
		return nil, ok
	}
	return boolProgram{p}, true
}

type boolProgram struct{ *program }

func (p boolProgram) Constant() (value, ok bool) {
	v, ok := p.fixed()
	return v.truth(), ok
}

func (p boolProgram) Value(b *event.Batch, i int) (bool, error) {
	f := newFrame(b, i)
	v := p.eval(f)
	return v.truth(), f.finish()
}

// Int compiles a component.Int that lies from lowest to highest. name is its attribute's.
func Int(scope Scope, expression hclsyntax.Expression, name string, lowest, highest int64) (component.Int, bool) {
	c, at := &compiler{scope: scope}, expression.Range()
	n := c.compile(expression)
	if n.kind == kindNull {
		return nil, !c.failed
	}
	number := c.whole(n)
	tooLow := failure(at, fmt.Sprintf("%s: it must be at least %d", name, lowest))
	tooHigh := failure(at, fmt.Sprintf("%s: it must be at most %d", name, highest))
	p, ok := c.finish(&node{kind: kindNumber, eval: func(f *frame) value {
		switch n := number(f); {
		case n < lowest:
			return f.fail(tooLow)
		case n > highest:
			return f.fail(tooHigh)
		default:
			return value{number: float64(n)}
		}
	}})
	if p == nil {
		return nil, ok
	}
	return intProgram{p}, true
}

type intProgram struct{ *program }

func (p intProgram) Constant() (int64, bool) {
	v, ok := p.fixed()
	return int64(v.number), ok
}

func (p intProgram) Value(b *event.Batch, i int) (int64, error) {
	f := newFrame(b, i)
	v := p.eval(f)
	return int64(v.number), f.finish()
}

// Path compiles a component.PathText. resolve makes its folder absolute.
func Path(scope Scope, expression hclsyntax.Expression, resolve func(string) (string, error)) (component.PathText, bool) {
	c := &compiler{scope: scope}
	n := c.as(kindText, c.compile(expression))
	p, ok := c.finish(n)
	if p == nil {
		return nil, ok
	}
	prefix := n.prefix
	if p.constant != nil {
		prefix = p.constant.text
	} else {
		p.eval = n.escaped()
	}
	folder, _ := filepath.Split(prefix)
	dir, err := resolve(folder + ".")
	if err != nil {
		c.errorf(n.at, "%v", err)
		return nil, false
	}
	return pathProgram{p, folder, dir}, true
}

type pathProgram struct {
	*program
	// folder is dir as it is written.
	folder, dir string
}

func (p pathProgram) Dir() string { return p.dir }

func (p pathProgram) Constant() (string, bool) {
	v, ok := p.fixed()
	return strings.TrimPrefix(v.text, p.folder), ok
}

func (p pathProgram) Append(dst []byte, b *event.Batch, i int, escape func(dst, untrusted []byte) []byte) ([]byte, error) {
	f := newFrame(b, i)
	f.escape = escape
	if v := p.eval(f); f.err == nil {
		dst = append(dst, v.text[len(p.folder):]...)
	}
	return dst, f.finish()
}
