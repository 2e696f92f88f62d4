package hclconfig

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
)

// Block is a decoded block. Through it, later checks report problems at its attributes.
type Block struct {
	scope  *Scope
	syntax *hclsyntax.Block
	failed map[string]bool // attributes that could not be decoded, where a further error would be an echo
}

type field struct {
	value    reflect.Value
	tag      reflect.StructTag
	required bool
}

// Decode sets the fields of targets, pointers to structs tagged as component.Settings describes,
// from the block's attributes.
func (s *Scope) Decode(syntax *hclsyntax.Block, targets ...any) *Block {
	b := &Block{scope: s, syntax: syntax, failed: map[string]bool{}}
	fields := fieldsOf(targets)
	names := slices.Sorted(maps.Keys(fields))
	b.rejectUnknown(names)
	for _, name := range names {
		if set := b.decodeAttribute(name, fields[name]); !set && fields[name].required {
			b.Errorf(name, "%s needs the attribute %s", b.Title(), name)
			b.failed[name] = true
		}
	}
	return b
}

func fieldsOf(targets []any) map[string]field {
	fields := map[string]field{}
	for _, target := range targets {
		value := reflect.ValueOf(target).Elem()
		for _, f := range reflect.VisibleFields(value.Type()) {
			if tag, ok := f.Tag.Lookup("hcl"); ok {
				name, option, _ := strings.Cut(tag, ",")
				fields[name] = field{value.FieldByIndex(f.Index), f.Tag, option == "required"}
			}
		}
	}
	return fields
}

func (b *Block) rejectUnknown(names []string) {
	problems := b.scope.problems
	for name, attribute := range b.syntax.Body.Attributes {
		if slices.Contains(names, name) {
			continue
		}
		problems.Unknown(attribute.NameRange, "attribute", name, names)
		if meant, ok := nearest(name, names); ok && b.syntax.Body.Attributes[meant] == nil {
			b.failed[meant] = true
		}
	}
	for _, nested := range b.syntax.Body.Blocks {
		if slices.Contains(names, nested.Type) {
			problems.Errorf(nested.TypeRange, "%s is an attribute, not a block; write %s = ...", nested.Type, nested.Type)
			b.failed[nested.Type] = true
			continue
		}
		problems.Errorf(nested.TypeRange, "%s takes no %s block", b.Title(), nested.Type)
	}
}

// decodeAttribute reports whether it set the field. A wrong value leaves the default in place.
func (b *Block) decodeAttribute(name string, f field) bool {
	attribute := b.syntax.Body.Attributes[name]
	if attribute == nil {
		return false
	}
	if text, ok := reflect.TypeAssert[*component.Text](f.value.Addr()); ok && usesEvent(attribute.Expr) {
		*text = b.scope.compileText(attribute.Expr)
		b.failed[name] = *text == nil
		return *text != nil
	}
	value := b.scope.evaluate(attribute.Expr)
	if b.failed[name] = !value.IsWhollyKnown(); b.failed[name] || value.IsNull() {
		return false
	}
	c := conversion{tag: f.tag, file: attribute.SrcRange.Filename}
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
	return true
}

// Title names the block as it is written: source "spooldir" "inbox".
func (b *Block) Title() string {
	words := []string{b.syntax.Type}
	for _, label := range b.syntax.Labels {
		words = append(words, strconv.Quote(label))
	}
	return strings.Join(words, " ")
}

// Failed reports whether an attribute could not be decoded.
func (b *Block) Failed(attribute string) bool { return b.failed[attribute] }

func (b *Block) rangeOf(attribute string) hcl.Range {
	if a := b.syntax.Body.Attributes[attribute]; a != nil {
		return a.Expr.Range()
	}
	return b.syntax.DefRange()
}

// Errorf reports an error at an attribute's value, or else at the block.
func (b *Block) Errorf(attribute, format string, args ...any) {
	if !b.failed[attribute] {
		b.scope.problems.Errorf(b.rangeOf(attribute), format, args...)
	}
}

// Warnf reports a warning at an attribute's value, or else at the block.
func (b *Block) Warnf(attribute, format string, args ...any) {
	b.scope.problems.Warnf(b.rangeOf(attribute), format, args...)
}

// Unknown reports an error that suggests the nearest of the known values.
func (b *Block) Unknown(attribute, kind, value string, known []string) {
	if !b.failed[attribute] {
		b.scope.problems.Unknown(b.rangeOf(attribute), kind, value, known)
	}
}

// Claim reports an error if another block has claimed the resource.
func (b *Block) Claim(attribute, resource string) {
	if b.failed[attribute] {
		return
	}
	if owner, taken := b.scope.claims[resource]; taken && owner != b.Title() {
		b.Errorf(attribute, "%s is already used by %s", resource, owner)
		return
	}
	b.scope.claims[resource] = b.Title()
}
