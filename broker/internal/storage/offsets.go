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
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/internal/durable"
)

// offsetFile holds an offset of the state that does not follow from the batches.
type offsetFile struct {
	name   string
	format envelope.Format
	tell   func(*partition.State, int64)
	ifLost string
}

var (
	beginFile = offsetFile{
		"begin", envelope.Format{Magic: "MRBG", Version: 1}, (*partition.State).DeleteBefore,
		"the offset below which records were deleted is lost; those still on disk can be read again",
	}
	purgedFile = offsetFile{
		"purged", envelope.Format{Magic: "MRPG", Version: 1}, (*partition.State).PurgeBefore,
		"the offset below which tombstones were dropped is lost; a replica that is still copying this log may keep deleted values",
	}
)

// DeleteBefore durably hides the records below offset, which are committed and fsynced, and tells the
// state. Their segments are left to retention.
func (l *Log) DeleteBefore(offset int64) error {
	if offset <= l.state.Deleted() {
		return nil
	}
	return l.writeOffset(beginFile, offset)
}

// PurgeBefore durably raises the state's Purged. The log must have a segment.
func (l *Log) PurgeBefore(offset int64) error {
	if offset <= l.state.Purged() {
		return nil
	}
	return l.writeOffset(purgedFile, offset)
}

func (l *Log) writeOffset(f offsetFile, offset int64) error {
	if err := durable.WriteFile(filepath.Join(l.dir, f.name), f.format.Wrap(kbin.AppendInt64(nil, offset))); err != nil {
		return err
	}
	f.tell(l.state, offset)
	return nil
}

// recoverOffset follows recoverEnd.
func (l *Log) recoverOffset(f offsetFile) error {
	path := filepath.Join(l.dir, f.name)
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = f.format.Unwrap(data)
	}
	var offset int64
	if err == nil {
		_, err = binary.Decode(data, binary.BigEndian, &offset)
	}
	switch {
	case errors.Is(err, envelope.ErrDamaged):
		l.options.Logger.Error(f.ifLost, "path", path, "error", err)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("read %s: %w", path, err)
	case offset > l.state.End(): // the log was cut, and other records may get those offsets
		return l.writeOffset(f, l.state.End())
	default:
		f.tell(l.state, offset)
	}
	return nil
}
