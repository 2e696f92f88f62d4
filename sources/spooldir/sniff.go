package spooldir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/millrace/millrace/sources/internal/disk"
)

// headBytes covers a tar header.
const headBytes = 512

var errUnsupported = errors.New("only text and gzip-compressed text can be read, so it is left in place; unpack it, or ignore it")

// signatures tell archives by their bytes. Those that are printable are long enough to begin no log.
var signatures = []struct {
	format string
	at     int
	magics []string
}{
	{"gzip", 0, []string{disk.GzipMagic}},
	{"zip", 0, []string{"PK\x03\x04", "PK\x05\x06", "PK\x07\x08"}},
	{"bzip2", 4, []string{"1AY&SY", "\x17\x72\x45\x38\x50\x90"}},
	{"xz", 0, []string{"\xFD7zXZ\x00"}},
	{"lzma", 0, []string{"\x5D\x00\x00\x80\x00", "\x5D\x00\x00\x00\x04"}},
	{"zstd", 0, []string{"\x28\xB5\x2F\xFD", "\x50\x2A\x4D\x18"}},
	{"lz4", 0, []string{"\x04\x22\x4D\x18", "\x02\x21\x4C\x18"}},
	{"lzip", 0, []string{"LZIP\x01"}},
	{"lzop", 0, []string{"\x89LZO\x00"}},
	{"snappy", 0, []string{"\xFF\x06\x00\x00sNaPpY"}},
	{"compress", 0, []string{"\x1F\x9D"}},
	{"7z", 0, []string{"7z\xBC\xAF\x27\x1C"}},
	{"rar", 0, []string{"Rar!\x1A\x07"}},
	{"tar", 257, []string{"ustar\x00", "ustar  \x00"}},
}

// sniff reports whether a file is packed, and fails with errUnsupported if it can't be unpacked to
// text. A file that is named *.gz and is no archive counts as packed, to be found corrupt.
func sniff(f *os.File, size int64) (packed bool, err error) {
	format, err := formatOf(io.NewSectionReader(f, 0, size))
	switch {
	case err != nil:
		return false, err
	case format == "":
		return size > 0 && disk.IsArchive(f.Name()), nil
	case format == "gzip":
		// A fault in the archive shows when it is read.
		inner, _ := formatOf(newContent(f, size, true))
		if inner == "" {
			return true, nil
		}
		format = "gzip-compressed " + inner
	}
	return true, fmt.Errorf("it is in %s format: %w", format, errUnsupported)
}

// formatOf returns the name of the archive format that src begins with, or nothing.
func formatOf(src io.Reader) (string, error) {
	head, err := io.ReadAll(io.LimitReader(src, headBytes))
	for _, s := range signatures {
		rest := string(head[min(s.at, len(head)):])
		if slices.ContainsFunc(s.magics, func(magic string) bool { return strings.HasPrefix(rest, magic) }) {
			return s.format, nil
		}
	}
	return "", err
}

// isBadArchive reports whether err will stand until the file changes.
func isBadArchive(err error) bool {
	return errors.Is(err, errCorrupt) || errors.Is(err, errUnsupported)
}
