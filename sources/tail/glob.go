package tail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/sources/internal/disk"
)

const anyFolders = "**"

// sighting is a path that may be worth reading.
type sighting struct {
	// path is what the user's glob calls the file. For a rotated file that no glob matches, it is the
	// name that one did match.
	path string
	// location is where it is, with no symbolic links.
	location string
	// matched says that a glob matches its present name, and ignored that it is of use only as a copy.
	matched, ignored bool
}

// walk is one pass over the folders that the globs reach. The library's own can't tell which folders
// it saw, which are the ones to watch and to search for rotated files.
type walk struct {
	ignore   []string
	includes func(name string) bool
	dataDir  string

	sightings []sighting
	folders   map[string]*folder // by location
	// stamps has how each folder on the way looked before it was read, by its path with links.
	stamps  map[string]fs.FileInfo
	failed  map[string]error
	visited map[visit]bool
}

type folder struct {
	entries []fs.DirEntry
	listed  bool
	rotated map[string][]string
}

// visit is a folder reached with so many segments of a glob left. A loop of links repeats one.
type visit struct {
	location string
	left     int
}

func segmentsOf(glob string) []string {
	segments := strings.Split(strings.Trim(filepath.ToSlash(glob), "/"), "/")
	if segments[len(segments)-1] == anyFolders {
		segments = append(segments, "*")
	}
	return segments
}

// matches also takes a name for itself, since the pipeline's own folder may be called "[prod]".
func matches(glob, name string) bool { return glob == name || doublestar.MatchUnvalidated(glob, name) }

func (s *settings) includes(name string) bool {
	return s.IncludeRegex == nil || s.IncludeRegex.MatchString(name)
}

func (s *settings) walk(dataDir string) *walk {
	w := &walk{
		ignore: s.Ignore, includes: s.includes, dataDir: dataDir, folders: map[string]*folder{},
		stamps: map[string]fs.FileInfo{}, failed: map[string]error{},
	}
	for _, glob := range s.Paths {
		w.visited = map[visit]bool{}
		volume := filepath.VolumeName(string(glob))
		root := volume + string(filepath.Separator)
		w.descend(root, root, segmentsOf(string(glob[len(volume):])))
	}
	return w
}

// covers reports whether a path is one that the globs ask for, or a rotated form of one.
func (s *settings) covers(path string) bool {
	for _, glob := range s.Paths {
		if matchesSegments(segmentsOf(string(glob)), segmentsOf(path)) {
			return s.includes(filepath.Base(path))
		}
	}
	return false
}

func matchesSegments(globs, names []string) bool {
	switch {
	case len(globs) == 0 || len(names) == 0:
		return len(globs) == len(names)
	case globs[0] == anyFolders:
		return matchesSegments(globs[1:], names) || matchesSegments(globs, names[1:])
	}
	return matches(globs[0], names[0]) && matchesSegments(globs[1:], names[1:])
}

// list returns a folder's entries, reading it at most once.
func (w *walk) list(location string) []fs.DirEntry {
	f := w.folders[location]
	if f == nil || !f.listed {
		entries, err := os.ReadDir(location)
		if err != nil && !disk.IsGone(err) {
			w.failed[location] = err
		}
		f = &folder{entries: entries, listed: true}
		w.folders[location] = f
	}
	return f.entries
}

func (w *walk) descend(path, location string, segments []string) {
	here := visit{location, len(segments)}
	if w.visited[here] || location == w.dataDir {
		return
	}
	w.visited[here] = true
	before, err := os.Stat(path)
	defer func() {
		if err == nil && w.folders[location] != nil && w.stamps[path] == nil {
			w.stamps[path] = before
		}
	}()
	switch segment := segments[0]; {
	case len(segments) == 1:
		w.collect(path, location, segment)
	case segment == anyFolders:
		w.descend(path, location, segments[1:])
		w.enterEach(path, location, "*", segments)
	case strings.ContainsAny(segment, `*?[{\`):
		w.enterEach(path, location, segment, segments[1:])
	case !w.enter(path, location, segment, true, segments[1:]) && w.folders[location] == nil:
		w.folders[location] = &folder{} // to be watched for the folder that is still to come
	}
}

func (w *walk) enterEach(path, location, glob string, rest []string) {
	for _, entry := range w.list(location) {
		if isLink := entry.Type()&fs.ModeSymlink != 0; (entry.IsDir() || isLink) && matches(glob, entry.Name()) {
			w.enter(path, location, entry.Name(), isLink, rest)
		}
	}
}

// enter reports whether there is such a folder.
func (w *walk) enter(path, location, name string, mayBeLink bool, rest []string) bool {
	path, location = filepath.Join(path, name), filepath.Join(location, name)
	if mayBeLink {
		info, err := os.Stat(location)
		if err != nil && !disk.IsGone(err) {
			w.failed[location] = err
		}
		if err != nil || !info.IsDir() {
			return false
		}
		location = disk.Resolved(location)
	}
	if !w.ignores(path) {
		w.descend(path, location, rest)
	}
	return true
}

// collect notes the files of a folder that match a glob, or did before they were rotated.
func (w *walk) collect(path, location, glob string) {
	entries := w.list(location)
	// A file can be read by its name in a folder that may not be listed.
	if errors.Is(w.failed[location], fs.ErrPermission) {
		if info, err := os.Lstat(filepath.Join(location, glob)); err == nil {
			entries = []fs.DirEntry{fs.FileInfoToDirEntry(info)}
			delete(w.failed, location)
		}
	}
	matched := func(name string) bool { return matches(glob, name) && w.includes(name) }
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			continue
		}
		if matched(name) {
			w.addMatch(filepath.Join(path, name), filepath.Join(location, name), entry)
			continue
		}
		former := formerNames(name)
		if i := slices.IndexFunc(former, matched); i >= 0 {
			w.addRotated(filepath.Join(path, former[i]), filepath.Join(location, name))
		} else if slices.ContainsFunc(beginnings(name), matched) {
			w.sightings = append(w.sightings, sighting{path: filepath.Join(path, name), location: filepath.Join(location, name), ignored: true})
		}
	}
}

func (w *walk) addMatch(path, location string, entry fs.DirEntry) {
	ignored := w.ignores(path)
	if ignored && familyOf(path) == path {
		return
	}
	if entry.Type()&fs.ModeSymlink != 0 {
		if location = disk.Resolved(location); strings.HasPrefix(location, w.dataDir+string(filepath.Separator)) {
			return
		}
		// A link's target is rotated in the target's own folder.
		dir, target := filepath.Split(location)
		for _, name := range w.rotatedForms(filepath.Clean(dir))[target] {
			w.addRotated(path, dir+name)
		}
	}
	w.sightings = append(w.sightings, sighting{path: path, location: location, matched: true, ignored: ignored})
}

// rotatedForms returns the names in a folder by each name that they may have had.
func (w *walk) rotatedForms(location string) map[string][]string {
	entries := w.list(location)
	f := w.folders[location]
	if f.rotated == nil {
		f.rotated = map[string][]string{}
		for _, entry := range entries {
			for _, former := range formerNames(entry.Name()) {
				f.rotated[former] = append(f.rotated[former], entry.Name())
			}
		}
	}
	return f.rotated
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

func (w *walk) addRotated(formerPath, location string) {
	if !w.ignores(formerPath) {
		presentPath := filepath.Join(filepath.Dir(formerPath), filepath.Base(location))
		w.sightings = append(w.sightings, sighting{path: formerPath, location: location, ignored: w.ignores(presentPath)})
	}
}

func (w *walk) ignores(path string) bool { return ignores(w.ignore, path) }

func ignores(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		if strings.Contains(glob, "/") {
			return matches(glob, filepath.ToSlash(path))
		}
		return matches(glob, filepath.Base(path))
	})
}
