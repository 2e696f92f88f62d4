package tail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/sources/internal/disk"
)

const maxPositionFileBytes = 64 << 20

// flumePosition is an entry of Flume's taildir_position.json: the next byte that Flume would have read.
type flumePosition struct {
	path   string
	number uint64 // of the inode; Flume records no device
	offset int64
}

// readPositionFile returns the entries, and when Flume last wrote them. It rewrites the file every few
// seconds and as it stops, in place, and leaves it empty if it follows no file.
func readPositionFile(path string) (positions []flumePosition, writtenAt int64, err error) {
	f, info, err := disk.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	if info.Size > maxPositionFileBytes {
		return nil, 0, fmt.Errorf("it is over the limit of %d MiB", maxPositionFileBytes>>20)
	}
	text, err := io.ReadAll(transform.NewReader(f, unicode.BOMOverride(transform.Nop)))
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		positions, err = parsePositions(text)
	}
	return positions, info.Modified, err
}

func parsePositions(text []byte) ([]flumePosition, error) {
	var entries []struct {
		Inode json.Number `json:"inode"`
		Pos   json.Number `json:"pos"`
		File  string      `json:"file"`
	}
	err := json.Unmarshal(text, &entries)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("it is torn or not JSON, at byte %d of %d: %w", syntax.Offset, len(text), err)
	} else if err != nil || entries == nil {
		return nil, errors.New(`it is not a list such as [{"inode":1234,"pos":5678,"file":"/var/log/app.log"}]`)
	}
	positions := make([]flumePosition, len(entries))
	for i, e := range entries {
		number, numberErr := strconv.ParseUint(string(e.Inode), 10, 64)
		if signed, err := e.Inode.Int64(); err == nil { // Java has no unsigned long
			number, numberErr = uint64(signed), nil
		}
		offset, offsetErr := e.Pos.Int64()
		switch {
		case numberErr != nil:
			return nil, fmt.Errorf(`entry %d has no whole number as its "inode"`, i+1)
		case offsetErr != nil || offset < 0:
			return nil, fmt.Errorf(`entry %d has no number of bytes as its "pos"`, i+1)
		case !filepath.IsAbs(e.File):
			return nil, fmt.Errorf(`entry %d has no absolute path as its "file"`, i+1)
		}
		positions[i] = flumePosition{filepath.Clean(e.File), number, offset}
	}
	return positions, nil
}
