package hclconfig

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/expr"
)

type field struct {
	value    reflect.Value
	tag      reflect.StructTag
	required bool
	isBlock  bool
}

// Decode sets the fields of targets, pointers to structs tagged as component.Settings describes,
// from the block's attributes.
func (s *Scope) Decode(syntax *hclsyntax.Block, targets ...any) *Block {
	b := &Block{scope: s, syntax: syntax, nested: map[string]*Block{}, failed: map[string]bool{}, meanings: map[string]digest{}}
	fields := fieldsOf(targets)
	names := slices.Sorted(maps.Keys(fields))
	b.rejectUnknown(fields, names)
	for _, name := range names {
		switch f := fields[name]; {
		case f.isBlock:
			b.decodeNested(name, f.value)
		case b.decodeAttribute(name, f):
		case f.required:
			b.Errorf(name, "%s needs the attribute %s", b.Title(), name)
			b.failed[name] = true
		default:
			b.resolveDefault(name, f)
			b.meanings[name] = digestOf(plainMeaning(f.value))
		}
	}
	return b
}

// resolveDefault starts a relative default path at the block's file, as if it were written there.
func (b *Block) resolveDefault(name string, f field) {
	if path, ok := reflect.TypeAssert[*component.Path](f.value.Addr()); ok && *path != "" && !filepath.IsAbs(string(*path)) {
		if err := (conversion{file: b.syntax.TypeRange.Filename}).parsePath(path, string(*path)); err != nil {
			b.Errorf(name, "%s: %v", name, err)
		}
	}
}

func fieldsOf(targets []any) map[string]field {
	fields := map[string]field{}
	for _, target := range targets {
		value := reflect.ValueOf(target).Elem()
		for _, f := range reflect.VisibleFields(value.Type()) {
			if tag, ok := f.Tag.Lookup("hcl"); ok {
				name, option, _ := strings.Cut(tag, ",")
				fields[name] = field{value.FieldByIndex(f.Index), f.Tag, option == "required", option == "block"}
			}
		}
	}
	return fields
}

func (b *Block) rejectUnknown(fields map[string]field, names []string) {
	problems := b.scope.problems
	for name, attribute := range b.syntax.Body.Attributes {
		switch f, known := fields[name]; {
		case f.isBlock && f.value.Kind() == reflect.Map:
			problems.Errorf(attribute.NameRange, `%s is a block, not an attribute; write %s "NAME" { ... }`, name, name)
		case f.isBlock:
			problems.Errorf(attribute.NameRange, "%s is a block, not an attribute; write %s { ... }", name, name)
		case !known:
			problems.Unknown(attribute.NameRange, "attribute", name, names)
			if meant, ok := nearest(name, names); ok && b.syntax.Body.Attributes[meant] == nil {
				b.failed[meant] = true
			}
		}
	}
	blockNames := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fields[name].isBlock })
	for _, nested := range b.syntax.Body.Blocks {
		switch f, known := fields[nested.Type]; {
		case !known:
			problems.Errorf(nested.TypeRange, "%s takes no %s block%s", b.Title(), nested.Type, suggest(nested.Type, blockNames))
		case !f.isBlock:
			problems.Errorf(nested.TypeRange, "%s is an attribute, not a block; write %s = ...", nested.Type, nested.Type)
			b.failed[nested.Type] = true
		}
	}
}

// decodeNested points target at the settings of the nested block of this name, if there is one.
func (b *Block) decodeNested(name string, target reflect.Value) {
	for _, syntax := range b.syntax.Body.Blocks {
		if syntax.Type != name {
			continue
		}
		if all, ok := reflect.TypeAssert[*[]*hclsyntax.Block](target.Addr()); ok { // the caller decodes these
			*all = append(*all, syntax)
			continue
		}
		if target.Kind() == reflect.Map {
			b.decodeNamed(syntax, target)
			continue
		}
		if len(syntax.Labels) > 0 {
			b.scope.problems.Errorf(syntax.LabelRanges[0], "%s takes no name: %s { ... }", name, name)
		}
		b.decodeAs(name, syntax, target)
	}
}

// decodeNamed adds a block to a map, under its label.
func (b *Block) decodeNamed(syntax *hclsyntax.Block, all reflect.Value) {
	if len(syntax.Labels) != 1 {
		b.scope.problems.Errorf(syntax.TypeRange, `%s takes one name: %s "NAME" { ... }`, syntax.Type, syntax.Type)
		return
	}
	if all.IsNil() {
		all.Set(reflect.MakeMap(all.Type()))
	}
	if one := reflect.New(all.Type().Elem()).Elem(); b.decodeAs(syntax.Type+"."+syntax.Labels[0], syntax, one) {
		all.SetMapIndex(reflect.ValueOf(syntax.Labels[0]), one)
	}
}

// decodeAs refuses a second block for one path.
func (b *Block) decodeAs(path string, syntax *hclsyntax.Block, target reflect.Value) bool {
	if earlier := b.nested[path]; earlier != nil {
		b.scope.problems.Errorf(syntax.TypeRange, "there is already a %s block, at %s", earlier.Title(), earlier.Place())
		return false
	}
	target.Set(reflect.New(target.Type().Elem()))
	if settings, ok := reflect.TypeAssert[interface{ SetDefaults() }](target); ok {
		settings.SetDefaults()
	}
	b.nested[path] = b.scope.Decode(syntax, target.Interface())
	return true
}

// decodeAttribute reports whether it set the field. A wrong value leaves the default in place.
func (b *Block) decodeAttribute(name string, f field) bool {
	attribute := b.syntax.Body.Attributes[name]
	if attribute == nil {
		return false
	}
	if compiles, set := b.compileAttribute(attribute, f); compiles {
		if set {
			b.meanings[name] = digestOf(b.scope.compiledMeaning(attribute.Expr, f.value))
		}
		return set
	}
	value := b.scope.evaluate(attribute.Expr)
	if b.failed[name] = !value.IsWhollyKnown(); b.failed[name] || value.IsNull() {
		return false
	}
	if strings.HasSuffix(name, "regex") && value.Type() == cty.String {
		value = cty.StringVal(expr.PatternText(eventScope{b.scope, b.scope.problems}, attribute.Expr, value.AsString()))
	}
	c := conversion{tag: f.tag, file: attribute.SrcRange.Filename, secret: secretName.MatchString(name)}
	converted := reflect.New(f.value.Type()).Elem()
	err := c.assign(converted, value)
	if err == nil {
		err = c.checkBounds(converted)
	}
	if err != nil {
		b.Errorf(name, "%s: %v", name, err)
		b.failed[name] = true
		return false
	}
	f.value.Set(converted)
	b.meanings[name] = digestOf(cmp.Or(plainMeaning(converted), valueMeaning(value)))
	return true
}
