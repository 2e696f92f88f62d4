package spooldir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"unicode/utf8"

	"github.com/millrace/millrace/sources/internal/charset"
)

// A cursor file is a heading, then one record in JSON on each line. docs/formats/spooldir-cursor.md
// describes it.
const (
	cursorVersion = 1
	versionFormat = "millrace spooldir cursor %d"
	headingFormat = versionFormat + " crc32c %08x"
)

var (
	errNewerCursor = errors.New("it was written by a newer release")
	castagnoli     = crc32.MakeTable(crc32.Castagnoli)
)

// record is what the cursor keeps of one file: only what is committed.
type record struct {
	Path     rawPath  `json:"path"`
	Stream   string   `json:"stream"`
	ID       identity `json:"id"`
	FolderID identity `json:"folder_id"`
	Stamp    stamp    `json:"stamp"`

	Offset    int64         `json:"offset"`
	Sum       uint32        `json:"crc32c"`
	InLine    bool          `json:"in_line,omitempty"`
	Shift     charset.Shift `json:"shift,omitempty"`
	Mark      string        `json:"byte_order_mark,omitempty"`
	Ended     bool          `json:"ended,omitempty"`
	Join      string        `json:"join,omitempty"`
	DiskBytes int64         `json:"disk_bytes"`

	// Delivered says that the file had settled, and that Offset is its end.
	Delivered bool `json:"delivered,omitempty"`
	// Drained says that the source has stopped, and had emitted nothing past Offset.
	Drained bool `json:"drained,omitempty"`
}

// rawPath is a path that need not be UTF-8, as JSON must. Other bytes, and "%", are written as %XX.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	var text []byte
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == '%' || r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, "%%%02X", rest[0])
		} else {
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	return text, nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = rawPath(path)
	return err
}

func encodeCursor(records []record) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	for i := range records {
		if err := encoder.Encode(&records[i]); err != nil {
			return nil, err
		}
	}
	return append([]byte(heading(body.Bytes())+"\n"), body.Bytes()...), nil
}

func heading(body []byte) string {
	return fmt.Sprintf(headingFormat, cursorVersion, crc32.Checksum(body, castagnoli))
}

// decodeCursor fails with errNewerCursor, or else for damage.
func decodeCursor(data []byte) ([]record, error) {
	first, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(first), versionFormat, &version); err != nil {
		return nil, fmt.Errorf("its %d bytes don't begin with a cursor's heading", len(data))
	}
	if version > cursorVersion {
		return nil, fmt.Errorf("%w: version %d, where this release reads %d", errNewerCursor, version, cursorVersion)
	}
	if string(first) != heading(body) {
		return nil, errors.New("its checksum doesn't match")
	}
	var records []record
	for line := range bytes.Lines(body) {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("record %d: %w", len(records)+1, err)
		}
		if !filepath.IsLocal(string(r.Path)) || r.Stream == "" || r.Offset < 0 {
			return nil, fmt.Errorf("record %d has no valid path, stream or offset", len(records)+1)
		}
		records = append(records, r)
	}
	return records, nil
}
