package cursor

import (
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/lines"
)

// TextState is what a record embeds to keep a lines.Position, but for the offset and the sum, which
// each source stores in its own way.
type TextState struct {
	InLine bool          `json:"in_line,omitempty"`
	Shift  charset.Shift `json:"shift,omitempty"`
	Mark   string        `json:"byte_order_mark,omitempty"`
	Ended  bool          `json:"ended,omitempty"`
	Join   string        `json:"join,omitempty"`
}

// StateAt returns the state of the text at a position.
func StateAt(at lines.Position) TextState {
	return TextState{InLine: at.InLine, Shift: at.Shift, Mark: at.Mark, Ended: at.Ended, Join: at.Join}
}

// Position undoes StateAt.
func (t TextState) Position(offset int64, sum uint32) lines.Position {
	return lines.Position{Offset: offset, Sum: sum, InLine: t.InLine, Shift: t.Shift, Mark: t.Mark, Ended: t.Ended, Join: t.Join}
}
