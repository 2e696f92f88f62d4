// Package disk looks at the files that sources read: what they are, and whether they have changed.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/system"
)

// CoarsestClock is how long two changes can be apart and still leave the same time on a file or folder.
const CoarsestClock = 2 * time.Second

// GzipMagic is what a gzip file begins with, whatever its name.
const GzipMagic = "\x1F\x8B"

// ErrNotRegular means that a path leads to a folder, a FIFO, a socket or a device.
var ErrNotRegular = errors.New("not a regular file")

// Stamp is what changes when a file is written to or replaced. Times are Unix nanoseconds.
type Stamp struct {
	Inode    uint64 `json:"inode"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Changed  int64  `json:"changed"`
}

// ModifiedAt returns Modified as a time.
func (s Stamp) ModifiedAt() time.Time { return time.Unix(0, s.Modified) }

// LooksLike compares what a copy keeps.
func (s Stamp) LooksLike(other Stamp) bool {
	return s.Size == other.Size && s.Modified == other.Modified
}

// Info is a regular file's Stamp, and where it lies.
type Info struct {
	Stamp
	// Device may change at a reboot.
	Device uint64 `json:"device"`
	// Deleted means that the file lives on only while it is open.
	Deleted bool `json:"-"`
}

// Identity tells a file or folder from others that had its name or its inode.
type Identity struct {
	Inode uint64 `json:"inode"`
	// Born is 0 where the system doesn't tell.
	Born int64 `json:"born"`
}

// At describes the regular file that path leads to.
func At(path string) (Info, error) {
	info, regular, err := statAt(path)
	return regularOnly(path, info, regular, err)
}

// Of describes an open file.
func Of(f *os.File) (Info, error) {
	info, regular, err := statOf(f)
	return regularOnly(f.Name(), info, regular, err)
}

func regularOnly(path string, info Info, regular bool, err error) (Info, error) {
	if err == nil && !regular {
		err = ErrNotRegular
	}
	if err != nil {
		return Info{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return info, nil
}

// IdentityAt returns the zero Identity when path leads nowhere.
func IdentityAt(path string) Identity {
	info, _, err := statAt(path)
	if err != nil {
		return Identity{}
	}
	return Identity{Inode: info.Inode, Born: birthAt(path)}
}

// Open opens a regular file to read it. It doesn't hang on a FIFO that has taken the file's place.
func Open(path string) (*os.File, Info, error) {
	f, err := system.OpenToRead(path)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := Of(f)
	if err != nil {
		return nil, Info{}, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// IsGone reports whether err says that the file is no longer there.
func IsGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotRegular) || errors.Is(err, syscall.ENOTDIR)
}

// IsArchive reports whether a file is named as gzip files are.
func IsArchive(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }

// Resolved returns path without symbolic links, if it exists.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Clean(path)
}

// DataDir returns the agent's data directory, without symbolic links, given a source's StateDir,
// which is <data>/sources/<type>/<name>.
func DataDir(stateDir string) string { return Resolved(filepath.Join(stateDir, "..", "..", "..")) }
