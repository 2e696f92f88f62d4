package component

import (
	"errors"

	"github.com/millrace/millrace/pipelines/event"
)

// ErrNull is the error of an expression that gives null for an event. Where a setting is optional,
// it counts as unset for that event.
var ErrNull = errors.New("the value is null")

// Expression is a setting that may depend on the event. It is nil when unset, and safe for
// concurrent use. An event on which it fails belongs in the dead-letter store, with the error as
// the reason. The error's text is the same for all events that fail in the same way.
type Expression interface {
	// Varies reports whether the events of b can differ in their value. If not, work it out for
	// the first alone.
	Varies(b *event.Batch) bool
}

// Text is an Expression that gives bytes, which need not be UTF-8.
type Text interface {
	Expression
	// Constant returns the value, if it is the same for every event of every batch.
	Constant() (string, bool)
	// Append appends the value for event i to dst. After an error it returns dst as it was.
	Append(dst []byte, b *event.Batch, i int) ([]byte, error)
}

// Int is an Expression that gives a whole number. One beyond the field's min or max tag is an error.
type Int interface {
	Expression
	Constant() (int64, bool)
	Value(b *event.Batch, i int) (int64, error)
}

// Bool is an Expression that gives true or false.
type Bool interface {
	Expression
	Constant() (value, ok bool)
	Value(b *event.Batch, i int) (bool, error)
}

// PathText is an Expression that gives the path of a file.
type PathText interface {
	Expression
	// Dir returns the absolute folder that the path's fixed leading text names, up to its last slash.
	Dir() string
	// Constant returns the rest of the path, if it is the same for every event of every batch.
	Constant() (string, bool)
	// Append appends the rest of the path for event i to dst. Each piece that holds text from the
	// event, even an empty one, is appended by escape. Text from the pipeline file, times and numbers
	// are appended as they are. Pieces can join to "..", so the caller still checks the whole.
	Append(dst []byte, b *event.Batch, i int, escape func(dst, untrusted []byte) []byte) ([]byte, error)
}
