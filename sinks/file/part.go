package file

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace/millrace/internal/durable"
)

// Archives are for others to read, unlike the data directory.
const (
	dirMode  = 0o750
	fileMode = 0o640
)

const temporarySuffix = ".tmp"

// part is a file under its temporary name. Its entry's extent is what has been fsynced.
type part struct {
	entry
	written extent
	// due is when it is to be finished, or zero; used orders the parts by their last write.
	due  time.Time
	used uint64
	// dir is nil until it is needed. file and encoder are nil unless the part can be written to.
	dir     *os.Root
	file    *os.File
	encoder encoder
	// sealed says that the part takes no more, and renamed that only its folder's fsync is left to do.
	sealed, renamed bool
}

func newPart(folder, name string, kind compression) *part {
	temporary := "." + path.Base(name) + "." + rand.Text()[:12] + temporarySuffix
	return &part{entry: entry{Folder: folder, Path: name, Temporary: temporary, Compression: kind}}
}

func (p *part) String() string { return filepath.Join(p.Folder, path.Dir(p.Path), p.Temporary) }

// create makes the file and its folders, durably. Nothing that root opens lies outside it, whatever links there are.
func (p *part) create(root *os.Root) (err error) {
	dir := path.Dir(p.Path)
	if err := root.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	if p.dir, err = openDir(root, dir); err != nil {
		return err
	}
	if p.file, err = p.dir.OpenFile(p.Temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode); err != nil {
		return err
	}
	if p.encoder, err = p.Compression.newEncoder(p.file); err != nil {
		return err
	}
	for ; dir != "."; dir = path.Dir(dir) {
		if err := syncDir(root, dir); err != nil {
			return err
		}
	}
	return syncDir(root, ".")
}

// write adds text, which counts only after sync. After an error of either, the part must be sealed.
func (p *part) write(text []byte) error {
	if _, err := p.encoder.Write(text); err != nil {
		return err
	}
	if err := p.encoder.Flush(); err != nil {
		return err
	}
	end, err := p.file.Seek(0, io.SeekCurrent)
	p.written = extent{end, p.TextBytes + int64(len(text)), crc32.Update(p.TextSum, crc32.IEEETable, text)}
	return err
}

func (p *part) sync() error {
	if err := p.file.Sync(); err != nil {
		return err
	}
	if _, err := p.dir.Lstat(p.Temporary); err != nil {
		return fmt.Errorf("%s was removed while it was being written: %w", p, err)
	}
	p.extent = p.written
	return nil
}

// seal ends the writing.
func (p *part) seal() {
	if p.file != nil {
		_ = p.file.Close() // what counts is fsynced
	}
	p.file, p.encoder, p.sealed = nil, nil, true
}

func (p *part) close() {
	if p.seal(); p.dir != nil {
		_ = p.dir.Close()
		p.dir = nil
	}
}

// finish gives a sealed part its final name, or removes it if it holds nothing. It can be repeated after
// an error or a crash. fs.ErrNotExist means that the file is gone.
func (p *part) finish() (lostBytes int64, err error) {
	if p.dir == nil {
		root, err := os.OpenRoot(p.Folder)
		if err != nil {
			return 0, err
		}
		defer root.Close()
		if p.dir, err = openDir(root, path.Dir(p.Path)); err != nil {
			return 0, err
		}
	}
	switch {
	case p.Bytes == 0:
		err = p.dir.Remove(p.Temporary)
	case !p.renamed:
		if lostBytes, err = p.end(); err == nil {
			err = p.rename()
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	// A killed run may have renamed or removed it, which a power cut could undo once the journal has forgotten it.
	return lostBytes, cmp.Or(syncDir(p.dir, "."), err)
}

// end cuts off what was never acknowledged, and adds the trailer. It leaves a file as it is that somebody
// has made shorter than that.
func (p *part) end() (lostBytes int64, err error) {
	file, err := p.dir.OpenFile(p.Temporary, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size < p.Bytes {
		return p.Bytes - size, err
	}
	// The trailer comes first, since on a full disk the bytes behind the extent are the only room for it.
	trailer := p.Compression.trailer(p.TextBytes, p.TextSum)
	if _, err := file.WriteAt(trailer, p.Bytes); err != nil {
		return 0, err
	}
	if err := file.Truncate(p.Bytes + int64(len(trailer))); err != nil {
		return 0, err
	}
	return 0, file.Sync()
}

func (p *part) rename() error {
	dir, err := p.dir.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	taken, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	names := seriesOf(path.Base(p.Path), p.Compression)
	for number := names.next(taken); ; number++ {
		if err := renameNoReplace(dir, p.Temporary, names.name(number)); !errors.Is(err, fs.ErrExist) {
			p.renamed = err == nil
			return err
		}
	}
}

// openDir looks before it opens, since opening a named pipe would block for ever.
func openDir(root *os.Root, name string) (*os.Root, error) {
	if info, err := root.Stat(name); err == nil && !info.IsDir() {
		return nil, &fs.PathError{Op: "open folder", Path: name, Err: syscall.ENOENT}
	}
	return root.OpenRoot(name)
}

func syncDir(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(syncOpenDir(dir), dir.Close())
}

// openFolder creates the fixed folder if need be. It syncs those above it, which a killed run may have made.
func openFolder(folder string) (*os.Root, error) {
	if err := os.MkdirAll(folder, dirMode); err != nil {
		return nil, err
	}
	for dir := filepath.Clean(folder); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if parent := filepath.Dir(dir); isWritable(parent) {
			if err := durable.SyncDir(parent); err != nil && !errors.Is(err, fs.ErrPermission) {
				return nil, err
			}
		}
	}
	return os.OpenRoot(folder)
}
