package seglog

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/durable"
)

// A log's directory holds tidwall/wal's files, each named by its first index, and one format file.
// That file's name gives the version and the marker, where no torn write can reach them. Its
// content is the last index known to be fsynced.
const (
	formatVersion = 1
	formatPrefix  = "format-"
	nameDigits    = 20
	markBytes     = 12
)

// ErrNewerFormat means that a later release wrote the log. It has been left untouched.
var ErrNewerFormat = errors.New("written by a newer release")

// errNoLog means that a directory holds no log.
var errNoLog = fmt.Errorf("no log here: %w", os.ErrNotExist)

// file is one of a log's files. It holds the indexes from first up to the next file's first.
type file struct {
	first uint64
	bytes int64
}

func (l *Log) path(first uint64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%0*d", nameDigits, first))
}

func (l *Log) formatPath() string {
	return filepath.Join(l.dir, fmt.Sprintf("%s%d-%x", formatPrefix, formatVersion, l.marker))
}

// readFormat sets the marker, and returns the last index known to be fsynced.
func (l *Log) readFormat() (uint64, error) {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return 0, err
	}
	missing := errNoLog
	for _, entry := range entries {
		if format, ok := strings.CutPrefix(entry.Name(), formatPrefix); ok {
			if err := l.parseFormat(format); err != nil {
				return 0, err
			}
			return l.readMark()
		}
		if _, ok := parseName(entry.Name()); ok {
			missing = fmt.Errorf("it holds log files but no %s* file; restore that file", formatPrefix)
		}
	}
	return 0, missing
}

func (l *Log) parseFormat(format string) error {
	versionText, markerText, _ := strings.Cut(format, "-")
	version, _ := strconv.Atoi(versionText)
	if version > formatVersion {
		return fmt.Errorf("%w: format %d, where this release reads %d", ErrNewerFormat, version, formatVersion)
	}
	m, err := hex.DecodeString(markerText)
	if version < 1 || err != nil || len(m) != len(l.marker) {
		return fmt.Errorf("%s%s is not the name of a format file", formatPrefix, format)
	}
	l.marker = marker(m)
	return nil
}

// createFormat starts a new log.
func (l *Log) createFormat() error {
	_, _ = rand.Read(l.marker[:]) // never fails
	l.marker[0] |= 0x80           // so that zeros and plain text never match
	if err := os.WriteFile(l.formatPath(), encodeMark(0), durable.FileMode); err != nil {
		return err
	}
	return durable.SyncDir(l.dir)
}

// The mark is written after each fsync and is not fsynced itself, so it may lag but never leads.
// It tells damage in the last entries, which no later entry vouches for, from a torn tail.
func encodeMark(synced uint64) []byte {
	mark := binary.LittleEndian.AppendUint64(make([]byte, 0, markBytes), synced)
	return binary.LittleEndian.AppendUint32(mark, crc32.Checksum(mark, castagnoli))
}

func (l *Log) readMark() (uint64, error) {
	mark, err := os.ReadFile(l.formatPath())
	if err != nil || len(mark) != markBytes {
		return 0, err
	}
	if crc32.Checksum(mark[:8], castagnoli) != binary.LittleEndian.Uint32(mark[8:]) {
		return 0, nil
	}
	return binary.LittleEndian.Uint64(mark), nil
}

func (l *Log) listFiles() ([]file, error) {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, entry := range entries {
		first, ok := parseName(entry.Name())
		if !ok {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, os.ErrNotExist) { // dropped by the process that we are inspecting
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file{first, info.Size()})
	}
	return files, nil
}

func parseName(name string) (first uint64, ok bool) {
	first, err := strconv.ParseUint(name, 10, 64)
	return first, err == nil && first > 0 && len(name) == nameDigits
}

// createFile opens a file for writing, which may exist already.
func (l *Log) createFile(first uint64) (*os.File, error) {
	return os.OpenFile(l.path(first), os.O_WRONLY|os.O_CREATE, durable.FileMode)
}

// cutFile creates or shortens a file, and makes that durable.
func (l *Log) cutFile(f file) error {
	handle, err := l.createFile(f.first)
	if err != nil {
		return err
	}
	if err := errors.Join(handle.Truncate(f.bytes), handle.Sync(), handle.Close()); err != nil {
		return err
	}
	return durable.SyncDir(l.dir)
}
