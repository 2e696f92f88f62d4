package hclconfig

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Block is a decoded block. Through it, later checks report problems at its attributes.
type Block struct {
	scope  *Scope
	syntax *hclsyntax.Block
	nested map[string]*Block
	failed map[string]bool // attributes that could not be decoded, where a further error would be an echo

	expressions []Expression
	// meanings has a digest for each attribute, which is the same wherever the attribute has the same value.
	meanings map[string]digest
	claims   []string
}

// owner follows a path such as "tls.cert_file" to the block that has the attribute.
func (b *Block) owner(path string) (*Block, string) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(b.nested))) { // a label may hold a dot, so "a.b" before "a"
		if rest, within := strings.CutPrefix(path+".", name+"."); within {
			return b.nested[name].owner(strings.TrimSuffix(rest, "."))
		}
	}
	return b, path
}

// Title names the block as it is written: source "spooldir" "inbox".
func (b *Block) Title() string {
	words := []string{b.syntax.Type}
	for _, label := range b.syntax.Labels {
		words = append(words, strconv.Quote(label))
	}
	return strings.Join(words, " ")
}

// Place returns where the block begins.
func (b *Block) Place() string { return Place(b.syntax.TypeRange) }

// Failed reports whether an attribute could not be decoded.
func (b *Block) Failed(attribute string) bool {
	b, attribute = b.owner(attribute)
	return b.failed[attribute]
}

func (b *Block) rangeOf(attribute string) hcl.Range {
	b, attribute = b.owner(attribute)
	if a := b.syntax.Body.Attributes[attribute]; a != nil {
		return a.Expr.Range()
	}
	return b.syntax.DefRange()
}

// Errorf reports an error at an attribute's value, or else at the block.
func (b *Block) Errorf(attribute, format string, args ...any) {
	if !b.Failed(attribute) {
		b.scope.problems.Errorf(b.rangeOf(attribute), format, args...)
	}
}

// Warnf reports a warning at an attribute's value, or else at the block.
func (b *Block) Warnf(attribute, format string, args ...any) {
	if !b.Failed(attribute) {
		b.scope.problems.Warnf(b.rangeOf(attribute), format, args...)
	}
}

// Unknown reports an error that suggests the nearest of the known values.
func (b *Block) Unknown(attribute, kind, value string, known []string) {
	if !b.Failed(attribute) {
		b.scope.problems.Unknown(b.rangeOf(attribute), kind, value, known)
	}
}

// Claim reports an error if another block has claimed the resource.
func (b *Block) Claim(attribute, resource string) {
	if b.Failed(attribute) {
		return
	}
	for _, taken := range slices.Sorted(maps.Keys(b.scope.claims)) {
		if owner := b.scope.claims[taken]; owner != b.Title() && (includes(taken, resource) || includes(resource, taken)) {
			b.Errorf(attribute, "%s is already used by %s", strings.TrimSuffix(resource, "/"), owner)
			return
		}
	}
	b.scope.claims[resource] = b.Title()
	b.claims = append(b.claims, resource)
}

// Claims returns the resources that the block has claimed.
func (b *Block) Claims() []string { return b.claims }

func includes(whole, part string) bool {
	return whole == part || strings.HasSuffix(whole, "/") && strings.HasPrefix(part+"/", whole)
}
