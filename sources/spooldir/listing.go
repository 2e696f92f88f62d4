package spooldir

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/system"
	"github.com/millrace/millrace/sources/internal/disk"
)

// namesPerRead bounds the memory that a folder full of finished files takes to list.
const namesPerRead = 1024

const whySubfolder = "recursive is false; set it to read subfolders, or name this one in ignore"

// folder is the spool directory on disk. Paths inside it are relative to root.
type folder struct {
	root   string
	filter filter
	// dataDir is the agent's own, and is never shipped. It has no symbolic links.
	dataDir string
}

// listing is what one walk of the folder found.
type listing struct {
	files map[string]disk.Stamp
	// skipped has the reason for each name that was asked for but is nothing to read.
	skipped map[string]string
	// failed has what could not be looked at. Nothing is known of what lies under these paths.
	failed map[string]error
}

// walker makes a listing.
type walker struct {
	*folder
	listing
	realRoot string
	// lingering has the files that are listed whatever the filter says.
	lingering map[string]bool
	// admit reports whether a file is to be listed, and enter is told of a folder before it is read.
	admit func(path string) bool
	enter func(fullPath string)
}

func (d *folder) fullPath(path string) string { return filepath.Join(d.root, path) }

func (d *folder) list(lingering map[string]bool, admit func(path string) bool, enter func(fullPath string)) listing {
	w := walker{
		folder: d, realRoot: disk.Resolved(d.root), lingering: lingering, admit: admit, enter: enter,
		listing: listing{files: map[string]disk.Stamp{}, skipped: map[string]string{}, failed: map[string]error{}},
	}
	for todo := []string{"."}; len(todo) > 0; todo = todo[1:] {
		subfolders, err := w.readFolder(todo[0])
		if err != nil && (todo[0] == "." || !disk.IsGone(err)) {
			w.failed[todo[0]] = err
		}
		todo = append(todo, subfolders...)
	}
	return w.listing
}

// hides reports whether path may be there although the listing lacks it.
func (l listing) hides(path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		if l.failed[path] != nil {
			return true
		}
	}
	return l.failed["."] != nil
}

func (w *walker) readFolder(path string) (subfolders []string, err error) {
	w.enter(w.fullPath(path))
	dir, err := system.OpenFolder(w.fullPath(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for err == nil {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(namesPerRead)
		for _, e := range entries {
			if !e.IsDir() {
				w.addFile(path, e)
			} else if sub := filepath.Join(path, e.Name()); w.entersFolder(sub) {
				subfolders = append(subfolders, sub)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return subfolders, nil
	}
	return subfolders, err
}

// entersFolder reports whether a subfolder is to be read, and notes one that only recursive keeps out.
func (w *walker) entersFolder(path string) bool {
	if w.filter.ignores(filepath.Base(path)) || filepath.Join(w.realRoot, path) == w.dataDir {
		return false
	}
	if !w.filter.recursive {
		w.skipped[path] = whySubfolder
	}
	return w.filter.recursive
}

func (w *walker) addFile(dir string, e fs.DirEntry) {
	name, wasHeld := nameBeforeHold(e.Name())
	if !w.filter.takesFile(name) && (len(w.lingering) == 0 || !w.lingering[filepath.Join(dir, name)]) {
		return
	}
	path := filepath.Join(dir, name)
	if wasHeld {
		// While another file has the name, this one waits for a later listing.
		if err := renameNoReplace(heldPath(w.fullPath(path)), w.fullPath(path)); err != nil {
			w.failed[filepath.Join(dir, e.Name())] = err
			return
		}
	}
	if w.filter.spares(name) {
		w.skipped[path] = `it may be a pipeline file; to ship it, add "*.hcl" to include`
		return
	}
	if e.Type()&fs.ModeSymlink != 0 {
		if why := w.whyNotFollow(path); why != "" {
			w.skipped[path] = why
			return
		}
	}
	switch now, err := disk.At(w.fullPath(path)); {
	case errors.Is(err, disk.ErrNotRegular):
		w.skipped[path] = "it is not a regular file"
	case disk.IsGone(err):
	case err != nil:
		w.failed[path] = err
	case w.admit(path):
		w.files[path] = now.Stamp
	}
}

// whyNotFollow returns the reason to skip a symbolic link, or nothing.
func (w *walker) whyNotFollow(path string) string {
	target, err := filepath.EvalSymlinks(w.fullPath(path))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "" // reported when the file is looked at
	case err != nil:
		return "it is a link that leads nowhere"
	case w.takesPath(target):
		return "it is a link to a file that is read under its own name"
	case strings.HasPrefix(target, w.dataDir+string(filepath.Separator)):
		return "it is a link into the data directory"
	}
	return ""
}

// takesPath reports whether the walk reaches and takes a file, given its path without links.
func (w *walker) takesPath(target string) bool {
	path, err := filepath.Rel(w.realRoot, target)
	if err != nil || !filepath.IsLocal(path) {
		return false
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if !w.filter.takesFolder(filepath.Base(dir)) {
			return false
		}
	}
	return w.filter.takesFile(filepath.Base(path))
}
