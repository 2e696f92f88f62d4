package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

const commentWidth = 116

// Block is a block of the output.
type Block struct {
	head       string
	prefix     string // of the keys that it translates
	anchor     Value
	attributes []attribute
	blocks     []*Block
	followers  []*Block
	remarks    []Remark
}

type attribute struct {
	name  string
	value Expr
	from  Value
}

// NewBlock returns a block that is not yet part of another.
func NewBlock(kind string, labels ...string) *Block { return new(Block).Head(kind, labels...) }

// Head gives a block its kind and labels.
func (b *Block) Head(kind string, labels ...string) *Block {
	b.head = kind
	for _, label := range labels {
		b.head += " " + string(Quote(label))
	}
	return b
}

// Anchor names the line that is blamed for what is wrong with the block as a whole.
func (b *Block) Anchor(v Value) *Block {
	if v.IsSet() {
		b.anchor = v
	}
	return b
}

// Add appends a new block to those within.
func (b *Block) Add(kind string, labels ...string) *Block {
	added := NewBlock(kind, labels...)
	b.Append(added)
	return added
}

// Follow returns a new block that stands after this one, for what takes several blocks to say.
func (b *Block) Follow(kind string, labels ...string) *Block {
	next := NewBlock(kind, labels...)
	b.followers = append(b.followers, next)
	return next
}

// Append appends blocks to those within.
func (b *Block) Append(blocks ...*Block) { b.blocks = append(b.blocks, blocks...) }

// Set appends an attribute. from, if given, is the line to blame should the value be refused.
func (b *Block) Set(name string, value Expr, from ...Value) *Block {
	a := attribute{name: name, value: value}
	if len(from) > 0 {
		a.from = from[0]
	}
	b.attributes = append(b.attributes, a)
	return b
}

// Output is the HCL of a draft.
type Output struct {
	lines []outputLine
	draft *Draft
}

type outputLine struct {
	text  string
	from  Value
	block *Block // the outermost
}

// Render returns the draft as it stands, under a comment.
func (d *Draft) Render(title string) *Output {
	o := &Output{draft: d}
	o.comment(title)
	o.remarks(d.root)
	for _, b := range d.root.blocks {
		if b.head != "" || len(b.remarks) > 0 {
			o.lines = append(o.lines, outputLine{})
			o.remarks(b)
		}
		if b.head != "" {
			o.block(b, b, b.anchor)
		}
		for _, next := range b.followers {
			o.lines = append(o.lines, outputLine{})
			o.block(next, b, b.anchor)
		}
	}
	return o
}

func (o *Output) remarks(b *Block) {
	for _, r := range byLine(b.remarks) {
		label := map[Level]string{Warning: "WARNING: ", Problem: "NOT IMPORTED: "}[r.Level]
		if r.Line > 0 {
			label += fmt.Sprintf("line %d: ", r.Line)
		}
		if b.head != "" {
			r.Text = strings.TrimPrefix(r.Text, b.prefix)
		}
		o.comment(label + r.Text)
	}
}

// comment takes text without line ends, and wraps it.
func (o *Output) comment(text string) {
	line := "#"
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) >= commentWidth && len(line) > len("#  ") {
			o.lines, line = append(o.lines, outputLine{text: line}), "#  "
		}
		line += " " + word
	}
	o.lines = append(o.lines, outputLine{text: line})
}

func (o *Output) block(b, outermost *Block, anchor Value) {
	if b.anchor.IsSet() {
		anchor = b.anchor
	}
	write := func(text string, from Value) {
		if !from.IsSet() {
			from = anchor
		}
		for line := range strings.SplitSeq(text, "\n") {
			o.lines = append(o.lines, outputLine{line, from, outermost})
		}
	}
	if len(b.attributes)+len(b.blocks) == 0 {
		write(b.head+" {}", anchor)
		return
	}
	write(b.head+" {", anchor)
	for _, a := range b.attributes {
		write(a.name+" = "+string(a.value), a.from)
	}
	for i, inner := range b.blocks {
		if i == 0 && len(b.attributes) > 0 {
			write("", anchor)
		}
		o.block(inner, outermost, anchor)
	}
	write("}", anchor)
}

// Text returns the file, aligned and indented.
func (o *Output) Text() []byte {
	var text []byte
	for _, line := range o.lines {
		text = append(append(text, line.text...), '\n')
	}
	return hclwrite.Format(text)
}

// Blame makes a problem of an error at a line of the output, on the line of the input that it came from.
// One that has a problem already gets no other.
func (o *Output) Blame(line int, message string) {
	at := outputLine{block: o.draft.root}
	if line > 0 && line <= len(o.lines) && o.lines[line-1].block != nil {
		at = o.lines[line-1]
	}
	r := Remark{Problem, at.from.line(), message}
	if at.from.IsSet() {
		r.Text = at.from.entry.quote(false) + ": " + message
	}
	if !slices.ContainsFunc(o.draft.remarks, func(other Remark) bool { return other.Level == Problem && other.Line == r.Line }) {
		o.draft.remark(at.block, r)
	}
}
