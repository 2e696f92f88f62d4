package spooldir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/sources/internal/disk"
)

const (
	// holdSuffix marks a file that is being finished. A listing gives such a file its name back.
	holdSuffix = ".millrace-finishing"
	// maxNameBytes is the longest name that common file systems take.
	maxNameBytes = 255
	// doneNameTries bounds the search for a free name.
	doneNameTries = 10
)

var errChanged = errors.New("the file has changed since it was read")

func heldPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+holdSuffix)
}

// nameBeforeHold returns name itself, unless heldPath made it.
func nameBeforeHold(name string) (before string, wasHeld bool) {
	if rest, ok := strings.CutSuffix(name, holdSuffix); ok && len(rest) > 1 && rest[0] == '.' {
		return rest[1:], true
	}
	return name, false
}

// finishFile calls dispose on the file at path, unless that is no longer the one that was read.
//
// A writer could put another file there between a look and the disposal. So the file is first moved
// to a name that no writer uses, and looked at again there.
func finishFile(path string, read disk.Stamp, dispose func(from string) error) error {
	f, now, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if now.Stamp != read || hasWriter(f) {
		return errChanged
	}
	held := heldPath(path)
	if renameNoReplace(path, held) != nil {
		// The name may be too long, or the disk too full, for this step alone.
		return dispose(path)
	}
	return finishHeld(f, path, read, dispose)
}

// finishHeld disposes of the file held for path if it is f, as it was read, or else puts it back.
func finishHeld(f *os.File, path string, read disk.Stamp, dispose func(from string) error) error {
	held := heldPath(path)
	writer := hasWriter(f)
	now, err := disk.At(held)
	if err == nil && (writer || now.Inode != read.Inode || !now.LooksLike(read)) {
		err = errChanged
	}
	if err == nil {
		err = dispose(held)
	}
	if err != nil {
		return errors.Join(err, renameNoReplace(held, path))
	}
	return nil
}

// markDone gives the file at from the name of path and the suffix. If that is taken, the time goes
// between the two.
func markDone(from, path, suffix string) (donePath string, err error) {
	dir, name := filepath.Split(path)
	ending := suffix
	for range doneNameTries {
		donePath = dir + shortened(name, maxNameBytes-len(ending)) + ending
		err = renameNoReplace(from, donePath)
		if !errors.Is(err, fs.ErrExist) {
			break
		}
		ending = time.Now().UTC().Format(".20060102T150405.000000Z") + suffix
	}
	return donePath, err
}

// shortened cuts name to at most limit bytes, between characters if it is UTF-8.
func shortened(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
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
