package spooldir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
)

var errCorrupt = errors.New("the gzip archive is cut short or corrupt")

// hole is a run of zero bytes that no text has, in any charset.
var hole = make([]byte, 16)

// content reads a file's text, unpacked if need be, up to the size that the file had when opened.
type content struct {
	io.Reader
	disk   *io.SectionReader
	packed bool
}

func newContent(f *os.File, size int64, packed bool) *content {
	raw := io.NewSectionReader(f, 0, size)
	if packed {
		return &content{Reader: &archive{disk: raw}, disk: raw, packed: true}
	}
	return &content{Reader: raw, disk: raw}
}

// skip moves from the start to an offset of the text.
func (c *content) skip(offset int64) (err error) {
	if c.packed {
		_, err = io.CopyN(io.Discard, c, offset)
	} else {
		_, err = c.disk.Seek(offset, io.SeekStart)
	}
	return err
}

// diskBytes returns about how much of the file gave the text up to an offset that was just read.
func (c *content) diskBytes(offset int64) int64 {
	if c.packed {
		offset, _ = c.disk.Seek(0, io.SeekCurrent) // can't fail
	}
	return offset
}

// archive unpacks all members of a gzip file. Its reads are as full as a file's.
type archive struct {
	disk io.Reader
	text io.Reader
	err  error
}

func (a *archive) Read(p []byte) (n int, err error) {
	if a.text == nil && a.err == nil {
		a.text, a.err = gzip.NewReader(a.disk)
	}
	for n < len(p) && a.err == nil {
		var more int
		more, a.err = a.text.Read(p[n:])
		n += more
	}
	var diskErr *fs.PathError
	switch {
	case n > 0:
		return n, nil
	case a.err == nil, errors.Is(a.err, io.EOF), errors.As(a.err, &diskErr):
		return 0, a.err
	}
	return 0, fmt.Errorf("%w: %w", errCorrupt, a.err)
}

// untilHole ends at space that a writer has set aside and not yet filled.
type untilHole struct{ io.Reader }

func (u untilHole) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if at := bytes.Index(p[:n], hole); at >= 0 {
		return at, io.EOF
	}
	return n, err
}
