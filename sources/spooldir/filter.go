package spooldir

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/internal/pattern"
)

const pipelineExt = ".hcl"

// filter picks files and folders by name.
type filter struct {
	include, ignore []string
	ignoreRegex     *regexp.Regexp  // nil when unset
	includeRegex    *pattern.Regexp // nil when unset
	doneSuffix      string
	recursive       bool
}

func newFilter(s *settings) (f filter, err error) {
	f = filter{include: s.Include, includeRegex: s.IncludeRegex, ignore: s.Ignore, doneSuffix: s.DoneSuffix, recursive: s.Recursive}
	if s.IgnoreRegex != "" {
		f.ignoreRegex, err = regexp.Compile(s.IgnoreRegex)
	}
	return f, err
}

func (f filter) takesFile(name string) bool {
	return !strings.HasSuffix(name, f.doneSuffix) && !f.ignores(name) && matchesAny(f.include, name) &&
		(f.includeRegex == nil || f.includeRegex.MatchString(name))
}

// spares reports whether a file may be the agent's own pipeline, which only a glob that ends as it
// does can ask for.
func (f filter) spares(name string) bool {
	return strings.HasSuffix(name, pipelineExt) && !slices.ContainsFunc(f.include, func(glob string) bool {
		return strings.HasSuffix(glob, pipelineExt) && doublestar.MatchUnvalidated(glob, name)
	})
}

func (f filter) takesFolder(name string) bool { return f.recursive && !f.ignores(name) }

func (f filter) ignores(name string) bool {
	return strings.HasPrefix(name, ".") || matchesAny(f.ignore, name) ||
		f.ignoreRegex != nil && f.ignoreRegex.MatchString(name)
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}
