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

// beginFile holds the offset below which a client has deleted the records.
const beginFile = "begin"

var beginFormat = envelope.Format{Magic: "MRBG", Version: 1}

// DeleteBefore durably hides the records below offset, which are committed and fsynced, and tells the
// state. Their segments are left to retention.
func (l *Log) DeleteBefore(offset int64) error {
	if offset <= l.state.Deleted() {
		return nil
	}
	return l.writeBegin(offset)
}

func (l *Log) writeBegin(offset int64) error {
	if err := durable.WriteFile(filepath.Join(l.dir, beginFile), beginFormat.Wrap(kbin.AppendInt64(nil, offset))); err != nil {
		return err
	}
	l.state.DeleteBefore(offset)
	return nil
}

// recoverBegin follows recoverEnd.
func (l *Log) recoverBegin() error {
	path := filepath.Join(l.dir, beginFile)
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = beginFormat.Unwrap(data)
	}
	var offset int64
	if err == nil {
		_, err = binary.Decode(data, binary.BigEndian, &offset)
	}
	switch {
	case errors.Is(err, envelope.ErrDamaged):
		l.options.Logger.Error("the offset below which records were deleted is lost; those still on disk can be read again", "path", path, "error", err)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("read %s: %w", path, err)
	case offset > l.state.End(): // the log was cut, and other records may get those offsets
		return l.writeBegin(l.state.End())
	default:
		l.state.DeleteBefore(offset)
	}
	return nil
}
