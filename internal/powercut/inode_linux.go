package powercut

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// inode is a file, directory or symbolic link, under whatever names it has.
type inode struct {
	// handle keeps the inode's number from being used again, and reaches it once it has no name.
	handle *os.File
	mode   fs.FileMode
	target string // of a link, which is durable as soon as its name is
	synced state
}

// state is a file's content, or a directory's entries.
type state struct {
	content []byte
	entries map[string]*inode
}

type inodeID struct{ device, number uint64 }

// inodes holds every inode that has been met since the last cut.
type inodes map[inodeID]*inode

// at returns the inode at path. With O_NOFOLLOW in flags, that may be a link.
func (all inodes) at(path string, flags int) (*inode, error) {
	handle, err := os.OpenFile(path, unix.O_PATH|flags, 0)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := inodeID{stat.Dev, stat.Ino}
	if known := all[id]; known != nil {
		return known, handle.Close()
	}
	n := &inode{handle: handle, mode: info.Mode()}
	all[id] = n
	if n.mode.Type() == fs.ModeSymlink {
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(int(handle.Fd()), "", target)
		if err != nil {
			return nil, fmt.Errorf("read the link %s: %w", path, err)
		}
		n.target = string(target[:length])
	}
	return n, nil
}

func (n *inode) path() string { return fmt.Sprintf("/proc/self/fd/%d", n.handle.Fd()) }

// present returns what n holds now, durable or not.
func (all inodes) present(n *inode) (s state, err error) {
	switch {
	case n.mode.IsDir():
		s.entries, err = all.list(n)
	case n.mode.IsRegular():
		s.content, err = n.read()
	}
	return s, err
}

// read leaves out what is appended meanwhile, as an fsync may.
func (n *inode) read() ([]byte, error) {
	file, err := os.Open(n.path())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	length, err := file.ReadAt(content, 0)
	if errors.Is(err, io.EOF) { // it was truncated meanwhile
		err = nil
	}
	return content[:length], err
}

// list starts again when a name vanishes, or it would see a file that is being renamed under
// neither name.
func (all inodes) list(dir *inode) (map[string]*inode, error) {
	names, err := os.ReadDir(dir.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a removed directory is empty
		return nil, err
	}
	entries := map[string]*inode{}
	for _, name := range names {
		entries[name.Name()], err = all.at(dir.path()+"/"+name.Name(), unix.O_NOFOLLOW)
		if errors.Is(err, fs.ErrNotExist) {
			return all.list(dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// syncTree makes n durable, with all that is below it.
func (all inodes) syncTree(n *inode) (err error) {
	if n.synced, err = all.present(n); err != nil {
		return err
	}
	for _, entry := range n.synced.entries {
		if err := all.syncTree(entry); err != nil {
			return err
		}
	}
	return nil
}

func (all inodes) release() {
	for _, n := range all {
		_ = n.handle.Close() // nothing was written through it
	}
	clear(all)
}
