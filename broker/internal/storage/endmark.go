package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/internal/durable"
)

const endFile = "end"

var endFormat = envelope.Format{Magic: "MREN", Version: 2}

// endMark records the log's fsynced end offset outside the log. If the last batches are damaged,
// nothing else tells which offsets they had, and those must not be given out again.
//
// It also has the high watermark, so that a leader without its followers still serves what it may.
//
// It is written after each fsync of the log, so it may lag but never leads. It is itself fsynced
// only when writing pauses, which spares each commit a second fsync.
type endMark struct {
	path               string
	end, highWatermark int64    // as last read or written
	file               *os.File // open while it is not fsynced
}

// read returns 0 if the mark is missing or damaged.
func (m *endMark) read() (int64, error) {
	data, err := os.ReadFile(m.path)
	if err == nil {
		data, err = endFormat.Unwrap(data)
	}
	switch {
	case err == nil && len(data) >= 8:
		// Version 1 has only the end, all of which was committed.
		m.end, m.highWatermark = int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[len(data)-8:]))
		return m.end, nil
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, envelope.ErrDamaged):
		return 0, nil
	}
	return 0, fmt.Errorf("read %s: %w", m.path, err)
}

func (m *endMark) write(end, highWatermark int64) (err error) {
	if end == m.end && highWatermark == m.highWatermark {
		return nil
	}
	m.end, m.highWatermark = end, highWatermark
	if m.file == nil {
		if m.file, err = os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE, durable.FileMode); err != nil {
			return err
		}
	}
	_, err = m.file.WriteAt(endFormat.Wrap(kbin.AppendInt64(kbin.AppendInt64(nil, end), highWatermark)), 0)
	return err
}

func (m *endMark) sync() error {
	if m.file == nil {
		return nil
	}
	file := m.file
	m.file = nil
	return errors.Join(file.Sync(), file.Close(), durable.SyncDir(filepath.Dir(m.path)))
}
