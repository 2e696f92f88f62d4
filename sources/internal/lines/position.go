package lines

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/millrace/millrace/sources/internal/charset"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Position is a place between two events, with all that a Reader needs to go on from there. The
// zero value is the start of an input. Two positions may differ in Join alone.
type Position struct {
	// Offset counts the source bytes before the place, and Sum is their CRC-32C.
	Offset int64
	Sum    uint32
	// InLine says that the place is inside a line that was split, and Shift is the charset's state there.
	InLine bool
	Shift  charset.Shift
	// Mark names the charset that the input's byte-order mark gave, if it has one.
	Mark string
	// Ended says that the line before the place was emitted without its line end.
	Ended bool
	// Join is what joining lines needs beyond the offset, as a short ASCII text that is mostly empty.
	// Save it with the rest: without it nothing is lost, but parts of events may repeat.
	Join string
}

// Follows reads src up to the position, and reports whether those are the bytes that came before it.
func (p Position) Follows(src io.Reader) (bool, error) {
	sum := crc32.New(castagnoli)
	_, err := io.CopyN(sum, src, p.Offset)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && sum.Sum32() == p.Sum, err
}
