package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/millrace/millrace/pipelines/event"
)

// Inputs are what an expression's value depends on.
type Inputs struct {
	Headers []string
	// AnyHeader says that a header's name is itself worked out per event.
	AnyHeader bool
	Body      bool
	Time      bool
	// Chance says that the same event can give another value the next time.
	Chance bool
}

// Reads returns the inputs, for a type that embeds them.
func (in *Inputs) Reads() Inputs { return *in }

func (in *Inputs) none() bool {
	return len(in.Headers) == 0 && !in.AnyHeader && !in.Body && !in.Time && !in.Chance
}

// Varies is component.Expression's.
func (in *Inputs) Varies(b *event.Batch) bool {
	if in.Body || in.AnyHeader || in.Chance || slices.ContainsFunc(in.Headers, b.HeaderVaries) {
		return true
	}
	for i := 1; in.Time && i < b.Len(); i++ {
		if !b.Time(i).Equal(b.Time(0)) {
			return true
		}
	}
	return false
}

func (c *compiler) compileEvent(reference hcl.Traversal) *node {
	at := reference.SourceRange()
	n := &node{at: at}
	switch field := StepName(reference, 1); field {
	case "body":
		c.inputs.Body = true
		n.kind, n.eval = kindText, func(f *frame) value { return value{text: asString(f.batch.Body(f.index))} }
	case "time":
		c.inputs.Time = true
		n.kind, n.eval = kindTime, func(f *frame) value { return value{unixNano: f.batch.Time(f.index).UnixNano()} }
	case "headers":
		n.kind, n.member = kindMap, c.header
	case "":
		return c.errorf(at, "name a part of the event: event.body, event.time or event.headers.NAME")
	default:
		return c.unknown(at, "part of the event", field, []string{"body", "headers", "time"})
	}
	return c.traverse(n, reference[2:])
}

// header gives a header's value or, where the event has none of that name, the fallback or "".
func (c *compiler) header(key, fallback *node, at hcl.Range) *node {
	if key = c.as(kindText, key); key.constant == nil {
		c.inputs.AnyHeader = true
	} else if !slices.Contains(c.inputs.Headers, key.constant.text) {
		c.inputs.Headers = append(c.inputs.Headers, key.constant.text)
	}
	if fallback != nil {
		fallback = c.as(kindText, fallback)
	}
	return &node{kind: kindText, at: at, neverNull: fallback == nil, eval: func(f *frame) value {
		text, found := f.batch.Header(f.index, key.eval(f).text)
		if !found && fallback != nil {
			return fallback.eval(f)
		}
		return value{text: text}
	}}
}
