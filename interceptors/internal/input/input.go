// Package input is the text that an interceptor reads.
package input

import (
	"errors"
	"iter"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Settings is embedded in the settings of interceptors that read the body, or something else.
type Settings struct {
	From component.Text `hcl:"from"`
}

// CheckFrom warns of a from that is fixed text of no use, as "file" is where event.headers.file was meant.
func (s Settings) CheckFrom(c component.Checker, useful func(text []byte) bool) {
	if s.From == nil {
		return
	}
	if text, fixed := s.From.Constant(); fixed && !useful([]byte(text)) {
		c.Warnf("from", "this is fixed text, in which nothing is found; name a header without quotes, as event.headers.file")
	}
}

// Varies reports whether the events of b can differ in their text.
func (s Settings) Varies(b *event.Batch) bool { return s.From == nil || s.From.Varies(b) }

// All gives each event's index and text, which lasts until the next. It passes over an event for which
// from is null, and fails one on which from fails.
func (s Settings) All(b *event.Batch, edits *event.Edits) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var text []byte
		var err error
		varies := s.Varies(b)
		for i := range b.Len() {
			if s.From == nil {
				text = b.Body(i)
			} else if i == 0 || varies {
				text, err = s.From.Append(text[:0], b, i)
			}
			switch {
			case err == nil && !yield(i, text):
				return
			case err != nil && !errors.Is(err, component.ErrNull):
				edits.Fail(i, err)
			}
		}
	}
}

// SetHeaders runs find on the text of each event, or once where all have the same. find calls set for each
// header, and returns an error to fail the event.
func (s Settings) SetHeaders(b *event.Batch, edits *event.Edits, find func(text []byte, set func(name string, value []byte)) error) {
	var current int
	var err error
	set, varies := edits.SetSharedHeader, s.Varies(b)
	if varies {
		set = func(name string, value []byte) { edits.SetHeader(current, name, value) }
	}
	for i, text := range s.All(b, edits) {
		if current = i; i == 0 || varies {
			err = find(text, set)
		}
		if err != nil {
			edits.Fail(i, err)
		}
	}
}

// Policy is embedded in the settings of interceptors that can meet text which they can't read.
type Policy struct {
	OnError string `hcl:"on_error" oneof:"pass,dead_letter"`
}

// Pass is the policy of a block that names none.
func Pass() Policy { return Policy{OnError: "pass"} }

// Judge returns err if the event is to fail, and nil if it is to pass as it is.
func (p Policy) Judge(err error) error {
	if p == Pass() {
		return nil
	}
	return err
}
