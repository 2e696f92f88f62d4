package tail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/disk"
)

const chunkBytes = 32 << 10

// archive reads a gzip file's text at any offset. Going back starts again from the beginning.
type archive struct {
	ctx  context.Context
	file *os.File
	text io.Reader
	at   int64
}

func (a *archive) ReadAt(p []byte, offset int64) (n int, err error) {
	if a.text == nil || offset < a.at {
		text, err := gzip.NewReader(io.NewSectionReader(a.file, 0, math.MaxInt64))
		if err != nil {
			return 0, a.failed(err)
		}
		a.text, a.at = text, 0
	}
	for a.at < offset && err == nil {
		var skipped int64
		skipped, err = io.CopyN(io.Discard, a.text, min(offset-a.at, 1<<20))
		if a.at += skipped; err == nil {
			err = a.ctx.Err()
		}
	}
	for n < len(p) && err == nil {
		var more int
		more, err = a.text.Read(p[n:])
		n += more
	}
	if a.at += int64(n); err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, a.failed(err)
}

func (a *archive) failed(err error) error {
	a.text = nil
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("unpack %s: %w", a.file.Name(), err)
}

// fingerprint unpacks the whole archive once. It fails if that is unfinished or corrupt.
func (a *archive) fingerprint(start int64) (fingerprint, error) {
	p := fingerprint{Start: start, End: start}
	recent := make([]byte, 0, sampleBytes+chunkBytes)
	for {
		kept := min(len(recent), sampleBytes)
		recent = append(recent[:0], recent[len(recent)-kept:]...)
		mark := p.markAt(len(p.Marks))
		n, err := a.ReadAt(recent[kept:kept+int(min(chunkBytes, mark-p.End))], p.End)
		recent, p.End = recent[:kept+n], p.End+int64(n)
		if p.Last = crc32.Checksum(recent[max(0, len(recent)-sampleBytes):], castagnoli); p.End == mark {
			p.Marks = append(p.Marks, p.Last)
		}
		if errors.Is(err, io.EOF) {
			return p, nil
		}
		if err = errors.Join(err, a.ctx.Err()); err != nil {
			return p, err
		}
	}
}

// isUnnamedArchive reports whether a file is gzip under another name, as while it is being written.
func isUnnamedArchive(f *file) bool {
	var magic [len(disk.GzipMagic)]byte
	_, _ = f.handle.ReadAt(magic[:], 0) // an error comes again when the text is read
	return string(magic[:]) == disk.GzipMagic && !disk.IsArchive(f.location)
}

// textStart returns where a file's text begins, and whether it has any. After copytruncate, a writer
// that doesn't append goes on at its old offset, which leaves zero bytes before it.
func (s *source) textStart(content io.ReaderAt) (start int64, found bool, err error) {
	if markOf(content) != "" {
		return 0, true, nil
	}
	if plain, ok := content.(*os.File); ok {
		start = disk.LeadingHole(plain)
	}
	for chunk := make([]byte, sampleBytes); err == nil; chunk = make([]byte, min(2*len(chunk), chunkBytes)) {
		var n int
		n, err = content.ReadAt(chunk, start)
		text := bytes.TrimLeft(chunk[:n], "\x00")
		if start += int64(n - len(text)); len(text) > 0 {
			return start - start%codeUnitBytes(s.settings.Charset), true, nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return 0, false, err
}

// codeUnitBytes is how many bytes belong together in the charset, though some of them are zero.
func codeUnitBytes(charsetName string) int64 {
	switch name := strings.ToUpper(charsetName); {
	case strings.HasPrefix(name, "UTF-32"):
		return 4
	case strings.HasPrefix(name, "UTF-16"):
		return 2
	}
	return 1
}

// markOf returns the charset that a byte-order mark names, or nothing.
func markOf(content io.ReaderAt) string {
	head := make([]byte, charset.MaxCharBytes)
	n, _ := content.ReadAt(head, 0) // an error comes again when the text is read
	if marked, _, _ := charset.Marked(head[:n], true); marked != nil {
		return marked.Name()
	}
	return ""
}
