package expr

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// collection is the rest of a list or a map. None is built per event; what is asked of it compiles
// to a closure. It has one of three forms.
type collection struct {
	// Written out. keys is nil for a list.
	items []*node
	keys  map[string]int

	// One of several, as pick says.
	pick    func(*frame) int
	options []*node

	// Made from the event. fallback may be nil, and so may size.
	member func(key, fallback *node, at hcl.Range) *node
	size   evaluator
}

func newList(items []*node, at hcl.Range) *node {
	return &node{kind: kindList, at: at, collection: collection{items: items}}
}

func newMap(at hcl.Range) *node {
	return &node{kind: kindMap, at: at, collection: collection{keys: map[string]int{}}}
}

func (m *collection) add(key string, item *node) {
	m.keys[key] = len(m.items)
	m.items = append(m.items, item)
}

func (c *compiler) compileMap(e *hclsyntax.ObjectConsExpr) *node {
	m := newMap(e.Range())
	for _, item := range e.Items {
		key := c.keyOf(item)
		if _, given := m.keys[key]; given {
			return c.errorf(item.KeyExpr.Range(), "the key %q is given twice", key)
		}
		m.add(key, c.compile(item.ValueExpr))
	}
	return m
}

func (c *compiler) keyOf(item hclsyntax.ObjectConsItem) string {
	key := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr)
	if word := hcl.ExprAsKeyword(key); word != "" {
		return word
	}
	if reference, ok := key.Wrapped.(*hclsyntax.ScopeTraversalExpr); ok && len(reference.Traversal) > 1 {
		c.errorf(key.Range(), "put a key with a dot in quotes, and one that is worked out in (parentheses)")
	}
	return c.literal(c.compile(key.Wrapped), "a key")
}

func (c *compiler) traverse(n *node, steps hcl.Traversal) *node {
	for _, step := range steps {
		at := step.SourceRange()
		whole := hcl.RangeBetween(n.at, at)
		if whole.Filename != at.Filename || whole.Start.Line != at.Start.Line { // n is a local
			whole = at
		}
		switch step := step.(type) {
		case hcl.TraverseAttr:
			n = c.index(n, fixedText(step.Name, at), whole)
		case hcl.TraverseIndex:
			n = c.index(n, c.fromValue(step.Key, at), whole)
		}
	}
	return n
}

// across asks something of a collection or, if it is one of several, of each.
func (c *compiler) across(n *node, at hcl.Range, ask func(*node) *node) *node {
	switch {
	case n.kind == kindNull || c.failed:
		return null(at)
	case n.kind != kindList && n.kind != kindMap:
		return c.errorf(n.at, "a list or a map is needed here, not %s", n.kind)
	case n.pick != nil:
		return c.choose(at, n.pick, each(n.options, func(option *node) *node { return c.across(option, at, ask) }))
	}
	return ask(n)
}

func (c *compiler) index(n, key *node, at hcl.Range) *node { return c.lookup(n, key, nil, at) }

// lookup gives a member or else the fallback. Without one, a missing member is a failure.
func (c *compiler) lookup(n, key, fallback *node, at hcl.Range) *node {
	return c.across(n, at, func(n *node) *node {
		if n.member != nil {
			return n.member(key, fallback, at)
		}
		find, options := c.finder(n, key), n.items
		missing := failure(at, "there is no such key or index; lookup(...) and try(...) take a default")
		if fallback != nil {
			options = append(slices.Clip(options), fallback)
		}
		pick := func(f *frame) int {
			i := find(f)
			if i < 0 && fallback != nil {
				return len(n.items)
			} else if i < 0 {
				f.fail(missing)
			}
			return i
		}
		if key.constant == nil {
			return c.choose(at, pick, options)
		}
		if i := pick(new(frame)); i >= 0 {
			return options[i]
		} else if n.kind == kindMap {
			return c.unknown(key.at, "key", c.literal(key, "a key"), slices.Collect(maps.Keys(n.keys)))
		}
		return c.errorf(key.at, "there is no such index: the list has %d elements, and the first is 0", len(n.items))
	})
}

// finder returns where a key is among a written collection's items, or -1.
func (c *compiler) finder(n, key *node) func(*frame) int {
	if n.kind == kindMap {
		name := c.as(kindText, key).eval
		return func(f *frame) int {
			if i, found := n.keys[name(f).text]; found {
				return i
			}
			return -1
		}
	}
	index := c.whole(key)
	return func(f *frame) int {
		if i := index(f); i >= 0 && i < int64(len(n.items)) {
			return int(i)
		}
		return -1
	}
}

func compileLookup(c *compiler, args []*node, at hcl.Range) *node {
	if args[0].kind == kindList {
		return c.errorf(args[0].at, "a map is needed here, not a list; element(...) and [...] take a list")
	}
	return c.lookup(args[0], args[1], args[2], at)
}

func compileLength(c *compiler, args []*node, at hcl.Range) *node {
	if args[0].kind == kindText {
		return textMeasure(utf8.RuneCountInString)(c, args, at)
	}
	return c.across(args[0], at, func(n *node) *node {
		switch {
		case n.size != nil:
			return &node{kind: kindNumber, at: at, eval: n.size}
		case n.member != nil:
			return c.errorf(n.at, "this can only be indexed")
		}
		return fixed(kindNumber, value{number: float64(len(n.items))}, at)
	})
}

// compileElement wraps around at both ends.
func compileElement(c *compiler, args []*node, at hcl.Range) *node {
	index, size := c.whole(args[1]), c.whole(compileLength(c, args, at))
	return c.index(args[0], &node{kind: kindNumber, at: args[1].at, eval: func(f *frame) value {
		i, n := index(f), max(size(f), 1)
		return value{number: float64((i%n + n) % n)}
	}}, at)
}

// written asks something of the items of a list that the pipeline file gives.
func (c *compiler) written(list *node, at hcl.Range, ask func(items []*node) *node) *node {
	return c.across(list, at, func(n *node) *node {
		if n.kind != kindList || n.member != nil {
			return c.errorf(n.at, "a list that the pipeline file gives is needed here; for a map, use keys(...)")
		}
		c.spend(at, len(n.items))
		return ask(n.items)
	})
}

func compileContains(c *compiler, args []*node, at hcl.Range) *node {
	if args[0].kind == kindText {
		return c.errorf(args[0].at, "contains looks in a list; strcontains looks in text")
	}
	wanted := args[1]
	return c.written(args[0], at, func(items []*node) *node {
		fixedItems, others := map[value]bool{}, []evaluator{}
		for _, item := range items {
			if c.checkComparable(wanted, item); item.constant != nil {
				fixedItems[*item.constant] = true
			} else {
				others = append(others, item.eval)
			}
		}
		return &node{kind: kindBool, at: at, eval: func(f *frame) value {
			v := wanted.eval(f)
			return boolean(fixedItems[v] || slices.ContainsFunc(others, func(item evaluator) bool { return item(f) == v }))
		}}
	})
}

func compileJoin(c *compiler, args []*node, at hcl.Range) *node {
	return c.written(args[1], at, func(items []*node) *node {
		var parts []*node
		for i, item := range items {
			if i > 0 {
				parts = append(parts, args[0])
			}
			parts = append(parts, item)
		}
		return c.concatenate(parts, at)
	})
}
