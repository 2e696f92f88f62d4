package spooldir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// For exactly once, the source must emit the same events again after a crash, also from a file that has grown
// since. So before a pass emits, it saves the stream's name, what it is about to read, and where it will end
// an event for no other reason than that the file ends there.

// extentSampleBytes is how much of a file's end an extent's sum covers.
const extentSampleBytes = 4 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (*settings) RepeatsExactly() {}

// extent describes the bytes on disk that a stream's events may have come from.
type extent struct {
	Size int64  `json:"size"`
	Sum  uint32 `json:"crc32c"`
}

func extentOf(f *os.File, size int64) (extent, error) {
	sum, sampled := crc32.New(castagnoli), min(size, extentSampleBytes)
	_, err := io.Copy(sum, io.NewSectionReader(f, size-sampled, sampled))
	return extent{size, sum.Sum32()}, err
}

// hasOnlyGrown reports whether a file still has all that an earlier run may have emitted of it. One that was
// written to and kept its size was not appended to, so there a sample is not enough.
func hasOnlyGrown(f *os.File, old stream, now disk.Stamp) bool {
	was := old.extent
	if was.Size == 0 || now.Size < was.Size ||
		now.Size == was.Size && now.Modified != old.stamp.Modified && was.Size-old.sentBytes > extentSampleBytes {
		return false
	}
	is, err := extentOf(f, was.Size)
	return err == nil && is == was
}

// randomName is for a stream that is saved before it is emitted. It is new even for a file that was shipped before.
func randomName() string { return "spooldir:" + rand.Text() }

// saveAhead returns once the cursor tells of the pass. undo is for a pass that did not end the file after all.
func (p *pass) saveAhead(ctx context.Context, f *os.File, size int64, ends bool) (undo func(), err error) {
	undo = func() {}
	if s := p.file.current(); !p.env.ExactlyOnce || s.extent.Size == size && s.sentBytes == size {
		return undo, nil
	}
	ahead, err := extentOf(f, size)
	if err != nil {
		return undo, err
	}
	p.file.locked(func() {
		s := p.file.stream
		before := slices.DeleteFunc(slices.Clone(s.cuts), func(cut int64) bool { return cut <= s.committed.Offset || cut > size })
		if s.extent, s.cuts = ahead, before; ends && !slices.Contains(before, size) {
			s.cuts = append(slices.Clip(before), size)
			undo = func() { p.file.locked(func() { s.cuts = before }) }
		}
	})
	saved := make(chan error, 1)
	select {
	case p.saves <- saved:
		return undo, <-saved
	case <-ctx.Done():
		return undo, ctx.Err()
	}
}

// readAll fills the reader up to the first error, and on its way ends events where earlier passes did. Whether
// the file's present end is such a place is for the caller to decide.
func readAll(ctx context.Context, reader *lines.Reader, src io.Reader, cuts []int64, size int64) error {
	for _, cut := range cuts {
		if cut <= reader.Offset() || cut >= size {
			continue
		}
		err := fill(ctx, reader, io.LimitReader(src, cut-reader.Offset()))
		if errors.Is(err, io.EOF) && reader.Offset() == cut {
			err = reader.End(ctx)
		}
		if err != nil {
			return err
		}
	}
	return fill(ctx, reader, src)
}

func fill(ctx context.Context, reader *lines.Reader, src io.Reader) (err error) {
	for err == nil && ctx.Err() == nil {
		err = reader.Fill(ctx, src)
	}
	return cmp.Or(err, ctx.Err())
}
