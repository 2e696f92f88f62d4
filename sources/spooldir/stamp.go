package spooldir

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

var errNotRegular = errors.New("not a regular file")

// stamp is what changes when a file is written to or replaced. Times are Unix nanoseconds.
type stamp struct {
	Inode    uint64 `json:"inode"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Changed  int64  `json:"changed"`
}

// identity tells a file or folder from others that had its name or its inode.
type identity struct {
	Inode uint64 `json:"inode"`
	// Born is 0 where the system doesn't tell.
	Born int64 `json:"born"`
}

func (s stamp) modifiedAt() time.Time { return time.Unix(0, s.Modified) }

// looksLike compares what a copy keeps.
func (s stamp) looksLike(other stamp) bool {
	return s.Size == other.Size && s.Modified == other.Modified
}

// stampAt returns the stamp of the regular file that path leads to.
func stampAt(path string) (stamp, error) {
	var st unix.Stat_t
	return newStamp(path, &st, unix.Stat(path, &st))
}

func stampOf(f *os.File) (stamp, error) {
	var st unix.Stat_t
	return newStamp(f.Name(), &st, unix.Fstat(int(f.Fd()), &st))
}

func newStamp(path string, st *unix.Stat_t, err error) (stamp, error) {
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return stamp{Inode: st.Ino, Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano()}, nil
}

// identityAt returns the zero identity when path leads nowhere.
func identityAt(path string) identity {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return identity{}
	}
	return identity{Inode: st.Ino, Born: birthAt(path)}
}

// openRegular doesn't hang on a FIFO that has taken the file's place.
func openRegular(path string) (*os.File, stamp, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, stamp{}, err
	}
	now, err := stampOf(f)
	if err != nil {
		return nil, stamp{}, errors.Join(err, f.Close())
	}
	return f, now, nil
}

// isGone reports whether err says that the file is no longer there.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotRegular) || errors.Is(err, unix.ENOTDIR)
}

// renameIfFree is renameNoReplace for systems that can't look and rename in one step.
func renameIfFree(from, to string) error {
	_, err := os.Lstat(to)
	switch {
	case err == nil:
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: fs.ErrExist}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return os.Rename(from, to)
}
