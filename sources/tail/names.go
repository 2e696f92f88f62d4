package tail

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/sources/internal/disk"
)

// A rotation adds a number or a date to a name, at its end or before its extension.
const (
	number = `\.\d{1,4}`
	date   = `[._-]\d{4}[._-]?\d\d[._-]?\d\d(?:[T._-]?\d[\d:._-]*)?`
)

var (
	rotatedAtEnd  = regexp.MustCompile(`^(.+?)(?:` + date + `|` + number + `|\.old)$`)
	rotatedInside = regexp.MustCompile(`^(.+?)(?:` + date + `|` + number + `)(\.[A-Za-z]+)$`)
)

// formerNames returns what a file may have been called before it was compressed and rotated, the
// earliest last: for app.log.1.gz, app.log.1 and app.log.
func formerNames(name string) (names []string) {
	if disk.IsArchive(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
		names = append(names, name)
	}
	if !strings.ContainsAny(name, "0123456789") && !strings.HasSuffix(name, ".old") {
		return names
	}
	if parts := rotatedAtEnd.FindStringSubmatch(name); parts != nil {
		name = parts[1]
		names = append(names, name)
	}
	if parts := rotatedInside.FindStringSubmatch(name); parts != nil {
		names = append(names, parts[1]+parts[2])
	}
	return names
}

// familyOf returns the path that a file and all its rotated forms have in common.
func familyOf(path string) string {
	dir, name := filepath.Split(path)
	if names := formerNames(name); len(names) > 0 {
		return dir + names[len(names)-1]
	}
	return path
}

// isUnreadableArchive reports whether a file is compressed in a way that we don't read.
func isUnreadableArchive(name string) bool {
	return slices.Contains([]string{".bz2", ".xz", ".zst", ".zip", ".lz4"}, strings.ToLower(filepath.Ext(name)))
}
