package expr

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/millrace/millrace/pipelines/component"
)

// kind is a node's type, named as messages name it.
type kind string

const (
	kindText   kind = "text"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindTime   kind = "a time"
	kindList   kind = "a list"
	kindMap    kind = "a map"
	// kindNull fits every other kind.
	kindNull kind = "null"
)

// maxExact is the magnitude from which a number no longer tells neighbouring integers apart.
const maxExact = 1 << 53

// node is a compiled part of an expression. It does not change once it is returned.
type node struct {
	kind kind
	at   hcl.Range
	eval evaluator
	// constant is the value of a text, number or bool that the pipeline file fixes.
	constant *value
	// neverNull marks a header, which people expect to be null when it is missing.
	neverNull bool

	// guarded is eval for a path: it escapes the pieces that come from the event. Where it is nil,
	// the whole text does. Every value of the text begins with prefix.
	guarded evaluator
	prefix  string

	collection
}

// null also stands for a part that did not compile, since it fits everywhere.
func null(at hcl.Range) *node {
	return &node{kind: kindNull, at: at, eval: func(f *frame) value { return f.fail(component.ErrNull) }}
}

func fixed(k kind, v value, at hcl.Range) *node {
	eval := func(*frame) value { return v }
	return &node{kind: k, at: at, eval: eval, constant: &v, guarded: eval, prefix: v.text}
}

func fixedText(text string, at hcl.Range) *node { return fixed(kindText, value{text: text}, at) }

// trustedText is text that no sender can choose.
func trustedText(at hcl.Range, eval evaluator) *node {
	return &node{kind: kindText, at: at, eval: eval, guarded: eval}
}

func (n *node) escaped() evaluator {
	if n.guarded != nil {
		return n.guarded
	}
	return func(f *frame) value {
		text := n.eval(f).text
		return f.keep(f.escape(f.scratch, asBytes(text)))
	}
}

// as converts a node as HCL would: anything simple to text, and text to a number or a bool.
func (c *compiler) as(k kind, n *node) *node {
	switch {
	case n.kind == k || n.kind == kindNull:
		return n
	case k == kindText && n.kind != kindList && n.kind != kindMap:
		return c.folded(n, toText(n))
	case k == kindNumber && n.kind == kindText:
		return c.folded(n, toNumber(n))
	case k == kindBool && n.kind == kindText && n.constant != nil:
		return c.folded(n, toBool(n))
	case k == kindBool && n.kind == kindText:
		return c.errorf(n.at, `true or false is needed here, not text; compare it, as in != ""`)
	case k == kindNumber && n.kind == kindTime:
		return c.errorf(n.at, "a number is needed here, not a time; unixmilli(...) gives one")
	}
	return c.errorf(n.at, "%s is needed here, not %s", k, n.kind)
}

// folded works a conversion out now, if what it converts is constant.
func (c *compiler) folded(from, to *node) *node {
	if from.constant == nil {
		return to
	}
	v, err := new(frame).attempt(to.eval)
	if err != nil {
		return c.errorf(from.at, "%s is needed here, not %s", to.kind, from.kind)
	}
	return fixed(to.kind, v, to.at)
}

func toText(n *node) *node {
	switch n.kind {
	case kindNumber:
		return trustedText(n.at, func(f *frame) value { return f.numberText(n.eval(f).number) })
	case kindBool:
		return trustedText(n.at, func(f *frame) value { return value{text: strconv.FormatBool(n.eval(f).truth())} })
	}
	return trustedText(n.at, func(f *frame) value {
		t := time.Unix(0, n.eval(f).unixNano).UTC()
		return f.keep(t.AppendFormat(f.scratch, time.RFC3339Nano))
	})
}

func toNumber(n *node) *node {
	notNumber := failure(n.at, "the text is not a number")
	tooLarge := failure(n.at, "the number is too large to be exact; the limit is 2^53")
	return &node{kind: kindNumber, at: n.at, eval: func(f *frame) value {
		text := n.eval(f).text
		if text == "" || strings.Trim(text, "0123456789+-.eE") != "" { // Go's parser also takes NaN and Inf
			return f.fail(notNumber)
		}
		switch number, err := strconv.ParseFloat(text, 64); {
		case math.Abs(number) >= maxExact:
			return f.fail(tooLarge)
		case err != nil:
			return f.fail(notNumber)
		default:
			return value{number: number}
		}
	}}
}

func toBool(n *node) *node {
	notBool := failure(n.at, "the text is neither true nor false")
	return &node{kind: kindBool, at: n.at, eval: func(f *frame) value {
		text := n.eval(f).text
		if text != "true" && text != "false" {
			return f.fail(notBool)
		}
		return boolean(text == "true")
	}}
}

// whole converts a node to a number that has no fraction.
func (c *compiler) whole(n *node) func(*frame) int64 {
	eval, notWhole := c.as(kindNumber, n).eval, failure(n.at, "a whole number is needed here")
	return func(f *frame) int64 {
		number := eval(f).number
		if number != math.Trunc(number) || math.Abs(number) >= maxExact {
			f.fail(notWhole)
			return 0
		}
		return int64(number)
	}
}

// literal returns the text of a node that the pipeline file must fix.
func (c *compiler) literal(n *node, what string) string {
	if n = c.as(kindText, n); n.constant == nil {
		c.errorf(n.at, "%s must be fixed text, and can't depend on the event", what)
		return ""
	}
	return n.constant.text
}

// unify converts alternatives to one kind: their own, or else text.
func (c *compiler) unify(options []*node) (kind, []*node) {
	common := kindNull
	for _, option := range options {
		if common == kindNull {
			common = option.kind
		} else if option.kind != kindNull && option.kind != common {
			common = kindText
		}
	}
	unified := make([]*node, len(options))
	for i, option := range options {
		unified[i] = c.as(common, option)
	}
	return common, unified
}

// choose gives the option that pick numbers. pick returns -1 after it has failed.
func (c *compiler) choose(at hcl.Range, pick func(*frame) int, options []*node) *node {
	c.spend(at, len(options))
	common, options := c.unify(options)
	if common == kindList || common == kindMap {
		return &node{kind: common, at: at, collection: collection{pick: pick, options: options}}
	}
	through := func(part func(*node) evaluator) evaluator {
		evals := each(options, part)
		return func(f *frame) value {
			if i := pick(f); i >= 0 {
				return evals[i](f)
			}
			return value{}
		}
	}
	return &node{kind: common, at: at, eval: through(evalOf), guarded: through((*node).escaped), prefix: commonPrefix(options)}
}

func commonPrefix(options []*node) (prefix string) {
	for i, option := range options {
		if i == 0 {
			prefix = option.prefix
		}
		for !strings.HasPrefix(option.prefix, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}

func evalOf(n *node) evaluator { return n.eval }

func each[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
