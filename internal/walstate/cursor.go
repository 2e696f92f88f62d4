package walstate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/internal/durable"
)

// The cursor is the index of the first entry that no sink has acknowledged:
//
//	version | index | crc
//	1       | 8     | 4
//
// It is overwritten in place, which works on a full disk. Losing it only repeats what is still there.
const (
	cursorName    = "cursor"
	cursorVersion = 1
	cursorBytes   = 13
	crcBytes      = 4
)

// ErrDamagedCursor means that delivery must start again from the first entry.
var ErrDamagedCursor = errors.New("the cursor is damaged, so all batches count as undelivered")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ReadCursor returns the cursor of the log in dir, or zero if it has none.
func ReadCursor(dir string) (uint64, error) {
	path := filepath.Join(dir, cursorName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	end := len(data) - crcBytes
	whole := end > 0 && crc32.Checksum(data[:end], castagnoli) == binary.LittleEndian.Uint32(data[end:])
	if whole && data[0] > cursorVersion {
		return 0, fmt.Errorf("%s was written by a newer release: format %d, where this one reads %d", path, data[0], cursorVersion)
	}
	if !whole || len(data) != cursorBytes {
		return 0, fmt.Errorf("%s: %w", path, ErrDamagedCursor)
	}
	return binary.LittleEndian.Uint64(data[1:]), nil
}

// CursorFile is an open cursor.
type CursorFile struct{ file *os.File }

// OpenCursor sets the cursor of the log in dir, durably.
func OpenCursor(dir string, index uint64) (CursorFile, error) {
	file, err := os.OpenFile(filepath.Join(dir, cursorName), os.O_WRONLY|os.O_CREATE, durable.FileMode)
	if err != nil {
		return CursorFile{}, err
	}
	c := CursorFile{file}
	if err := errors.Join(c.Write(index), file.Truncate(cursorBytes), file.Sync(), durable.SyncDir(dir)); err != nil {
		return CursorFile{}, errors.Join(err, file.Close())
	}
	return c, nil
}

// Write sets the cursor. That outlives the process at once, and a power cut after Sync.
func (c CursorFile) Write(index uint64) error {
	data := binary.LittleEndian.AppendUint64([]byte{cursorVersion}, index)
	_, err := c.file.WriteAt(binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), 0)
	return err
}

// Sync makes the last Write durable.
func (c CursorFile) Sync() error { return c.file.Sync() }

// Close syncs and closes the file.
func (c CursorFile) Close() error { return errors.Join(c.file.Sync(), c.file.Close()) }
