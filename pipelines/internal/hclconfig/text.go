package hclconfig

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/event"
)

func usesEvent(expression hcl.Expression) bool {
	return slices.ContainsFunc(expression.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "event" })
}

// compileText turns an expression into a closure over the event's bytes, or reports why it can't and
// returns nil. HCL's own evaluator costs microseconds an event, and normalises Unicode.
func (s *Scope) compileText(expression hclsyntax.Expression) textFunc {
	if !usesEvent(expression) {
		value := s.evaluate(expression)
		if !value.IsWhollyKnown() {
			return nil
		}
		text, err := textOf(value)
		if err != nil {
			s.problems.Errorf(expression.Range(), "%v", err)
			return nil
		}
		return constantText(text)
	}
	switch node := expression.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return s.compileField(node.Traversal)
	case *hclsyntax.TemplateWrapExpr:
		return s.compileText(node.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return s.compileText(node.Expression)
	case *hclsyntax.TemplateExpr:
		return s.compileTemplate(node.Parts)
	}
	s.problems.Errorf(expression.Range(),
		`a value that depends on the event is event.body, event.headers.NAME, or a "${...}" template of those`)
	return nil
}

func constantText(text string) textFunc {
	return func(dst []byte, _ *event.Batch, _ int) []byte { return append(dst, text...) }
}

func (s *Scope) compileField(reference hcl.Traversal) textFunc {
	switch field, header := stepName(reference, 1), stepName(reference, 2); {
	case field == "body" && len(reference) == 2:
		return func(dst []byte, b *event.Batch, i int) []byte { return append(dst, b.Body(i)...) }
	case field == "headers" && header != "" && len(reference) == 3:
		return func(dst []byte, b *event.Batch, i int) []byte {
			value, _ := b.Header(i, header)
			return append(dst, value...)
		}
	}
	s.problems.Errorf(reference.SourceRange(), "the text of an event is event.body or event.headers.NAME")
	return nil
}

func (s *Scope) compileTemplate(expressions []hclsyntax.Expression) textFunc {
	parts := make([]textFunc, len(expressions))
	for i, expression := range expressions {
		parts[i] = s.compileText(expression)
	}
	if slices.ContainsFunc(parts, func(part textFunc) bool { return part == nil }) {
		return nil
	}
	return func(dst []byte, b *event.Batch, i int) []byte {
		for _, part := range parts {
			dst = part(dst, b, i)
		}
		return dst
	}
}

type textFunc func(dst []byte, b *event.Batch, i int) []byte

func (textFunc) Varies(*event.Batch) bool                                   { return true }
func (textFunc) Constant() (string, bool)                                   { return "", false }
func (f textFunc) Append(dst []byte, b *event.Batch, i int) ([]byte, error) { return f(dst, b, i), nil }

type fixed[T any] struct{ value T }

func (fixed[T]) Varies(*event.Batch) bool             { return false }
func (f fixed[T]) Constant() (T, bool)                { return f.value, true }
func (f fixed[T]) Value(*event.Batch, int) (T, error) { return f.value, nil }

type fixedText struct{ fixed[string] }

func (f fixedText) Append(dst []byte, _ *event.Batch, _ int) ([]byte, error) {
	return append(dst, f.value...), nil
}

type fixedPath struct {
	fixed[string]
	dir string
}

func (f fixedPath) Dir() string { return f.dir }
func (f fixedPath) Append(dst []byte, _ *event.Batch, _ int, _ func(dst, untrusted []byte) []byte) ([]byte, error) {
	return append(dst, f.value...), nil
}

func parseFixedInt(text string) (fixed[int64], error) {
	n, err := strconv.ParseInt(text, 10, 64)
	return fixed[int64]{n}, err
}

func parseFixedPath(text, file string) (fixedPath, error) {
	dir, name := filepath.Split(text)
	dir, err := Resolve(dir+".", file)
	return fixedPath{fixed[string]{name}, dir}, err
}
