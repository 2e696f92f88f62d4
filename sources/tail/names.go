package tail

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/sources/internal/disk"
)

// A rotation adds a number or a date to a name, at its end or before its extension. Where such a name
// could as well be another program's live log (worker-2.log), it counts only for an archive.
const (
	number  = `\.\d{1,3}`
	date    = `[._-](?:\d{4}[._-]?\d\d[._-]?\d\d|\d\d[._-](?:\d\d|[A-Z][a-z]{2})[._-]\d{4})(?:[T._-]?\d[\d:._-]*)?`
	anyPart = `[._-]\d[\dT:._-]*`
)

var (
	rotatedAtEnd          = regexp.MustCompile(`^(.+?)(?:` + date + `|` + number + `|\.old)$`)
	rotatedAfterExtension = regexp.MustCompile(`^(.+\.[A-Za-z]+)` + anyPart + `$`)
	rotatedInside         = regexp.MustCompile(`^(.+?)(?:` + date + `|` + number + `)(\.[A-Za-z]+)$`)
	archivedInside        = regexp.MustCompile(`^(.+?)` + anyPart + `(\.[A-Za-z]+)$`)
	dateAndTime           = regexp.MustCompile(`\d{4}[._-]?\d\d[._-]?\d\d(?:[T._-]?\d\d[:._-]?\d\d[:._-]?\d\d)?`)
)

// formerNames returns what a file may have been called before it was compressed and rotated, the
// earliest last: for app.log.1.gz, app.log.1 and app.log.
func formerNames(name string) (names []string) {
	packed := disk.IsArchive(name)
	if packed {
		name = strings.TrimSuffix(name, filepath.Ext(name))
		names = append(names, name)
	}
	if !strings.ContainsAny(name, "0123456789") && !strings.HasSuffix(name, ".old") {
		return names
	}
	parts := rotatedAtEnd.FindStringSubmatch(name)
	if parts == nil {
		parts = rotatedAfterExtension.FindStringSubmatch(name)
	}
	rotatedAtItsEnd := parts != nil
	if rotatedAtItsEnd {
		name = parts[1]
		names = append(names, name)
	}
	if parts = rotatedInside.FindStringSubmatch(name); parts == nil && packed && !rotatedAtItsEnd {
		parts = archivedInside.FindStringSubmatch(name)
	}
	if parts != nil {
		names = append(names, parts[1]+parts[2])
	}
	return names
}

// beginnings returns what a name may be a copy's name for: for app.log.bak, app.log and app.
func beginnings(name string) (names []string) {
	for i := len(name) - 1; i > 0; i-- {
		if strings.IndexByte("._-~", name[i]) >= 0 {
			names = append(names, name[:i])
		}
	}
	return names
}

// derivesFrom reports whether a file's name could have come of rotating or copying another.
func derivesFrom(path, otherPath string) bool {
	name, other := filepath.Base(path), filepath.Base(otherPath)
	return slices.Contains(formerNames(name), other) || slices.Contains(beginnings(name), other)
}

// familyOf returns the path that a file and all its rotated forms have in common.
func familyOf(path string) string {
	dir, name := filepath.Split(path)
	if names := formerNames(name); len(names) > 0 {
		return dir + names[len(names)-1]
	}
	return path
}

// lanesOf returns the names under which a path's streams are read in order, the nearest first:
// app-20260102.log.1 follows app-20260102.log's earlier streams or, with none, those of app.log.
func lanesOf(path string) []string {
	family := familyOf(path)
	dir, name := filepath.Split(path)
	for _, former := range append([]string{name}, formerNames(name)...) {
		if filepath.Ext(former) == filepath.Ext(family) && dir+former != family {
			return []string{dir + former, family}
		}
	}
	return []string{family}
}

// isUnreadableArchive reports whether a file is compressed in a way that we don't read.
func isUnreadableArchive(name string) bool {
	return slices.Contains([]string{".bz2", ".xz", ".zst", ".zip", ".lz4"}, strings.ToLower(filepath.Ext(name)))
}
