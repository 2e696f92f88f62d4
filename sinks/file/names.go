package file

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of a path below its fixed folder. A file's name leaves room for what is added to it.
const (
	maxNameBytes = 220
	maxPathBytes = 1024
	maxDepth     = 32
)

// cleanName returns the path below the fixed folder in its shortest form, or why no file can have it.
func cleanName(name string) (string, error) {
	elements := strings.Split(name, "/")
	switch last := elements[len(elements)-1]; {
	case slices.Contains(elements, ".."):
		return "", errors.New(`the path has ".." below its fixed folder`)
	case last == "" || last == ".":
		return "", errors.New("the path ends without a file's name")
	case slices.ContainsFunc(elements, isReserved):
		return "", errors.New("the path has a name or a character that this system reserves")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", errors.New("the path has a control character, or is not UTF-8")
	case len(name) > maxPathBytes || len(elements) > maxDepth:
		return "", fmt.Errorf("the path has more than %d bytes or %d levels below its fixed folder", maxPathBytes, maxDepth)
	case slices.ContainsFunc(elements, func(element string) bool { return len(element) > maxNameBytes }):
		return "", fmt.Errorf("a name in the path has more than %d bytes", maxNameBytes)
	}
	return path.Join(".", name), nil
}

// series is the names of one path's files: app.log.gz, app_000001.log.gz, and so on. They sort in that order.
type series struct{ stem, extension string }

func seriesOf(name string, kind compression) series {
	if plain := strings.TrimSuffix(name, suffixes[kind]); plain != "" {
		name = plain
	}
	extension := path.Ext(name)
	return series{strings.TrimSuffix(name, extension), extension + suffixes[kind]}
}

func (s series) name(number uint64) string {
	if number == 0 {
		return s.stem + s.extension
	}
	return fmt.Sprintf("%s_%06d%s", s.stem, number, s.extension)
}

// next returns the number after the highest among the names.
func (s series) next(names []string) (next uint64) {
	for _, name := range names {
		digits := strings.TrimSuffix(strings.TrimPrefix(name, s.stem+"_"), s.extension)
		if number, _ := strconv.ParseUint(digits, 10, 32); s.name(number) == name {
			next = max(next, number+1)
		}
	}
	return next
}
