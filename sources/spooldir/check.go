package spooldir

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
)

// regexSigns matches what is common in regular expressions and has no use in a glob.
var regexSigns = regexp.MustCompile(`^\^|\$$|^\.\*.|\\[.dwsDWS]|[.\]]\+|\(.*\|.*\)`)

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	if s.Dir != "" {
		s.checkDir(c)
	}
	if len(s.Include) == 0 {
		c.Errorf("include", `an empty list matches no file; ["*"] matches all`)
	}
	checkGlobs(c, "include", s.Include)
	checkGlobs(c, "ignore", s.Ignore)
	if _, err := regexp.Compile(s.IgnoreRegex); err != nil {
		c.Errorf("ignore_regex", "%v", err)
	}
	s.checkSuffix(c)
}

func checkGlobs(c component.Checker, attribute string, globs []string) {
	for _, glob := range globs {
		switch {
		case glob == "" || !doublestar.ValidatePattern(glob):
			c.Errorf(attribute, `%q is not a glob; write it as "*.log" or "app-[0-9].{log,txt}"`, glob)
		case strings.Contains(glob, "/"):
			c.Errorf(attribute, "%q can never match: globs are matched against a name, without its folder", glob)
		}
		if regexSigns.MatchString(glob) {
			c.Warnf(attribute, `%q looks like a regular expression, but is read as a glob; write a glob such as "*.tmp", `+
				"or pass files over with ignore_regex", glob)
		}
	}
}

func (s *settings) checkSuffix(c component.Checker) {
	if s.DoneSuffix == "" || len(s.DoneSuffix) > maxSuffixBytes || strings.ContainsAny(s.DoneSuffix, "/\x00") {
		c.Errorf("done_suffix", "%q can't end a file's name: it must have 1 to %d bytes, and no slash or NUL",
			s.DoneSuffix, maxSuffixBytes)
		return
	}
	for _, glob := range s.Include {
		if strings.HasSuffix(glob, s.DoneSuffix) {
			c.Errorf("include", "%q can never match: a file that ends in done_suffix, %q, is never read", glob, s.DoneSuffix)
		}
	}
}

func (s *settings) checkDir(c component.Checker) {
	dir := string(s.Dir)
	claim := "the folder " + filepath.ToSlash(disk.Resolved(dir))
	if s.Recursive {
		claim += "/"
	}
	c.Claim("dir", claim)
	switch info, err := os.Stat(dir); {
	case disk.IsGone(err) && strings.Contains(dir, "/~"):
		c.Warnf("dir", "%s does not exist: ~ is not expanded, so write the home folder's path in full", dir)
	case disk.IsGone(err):
		c.Warnf("dir", "%s does not exist; the agent waits for it, and a run with --once fails", dir)
	case err != nil:
		// The agent may run as another user, and reports what it can't list.
	case !info.IsDir():
		c.Warnf("dir", "%s is not a folder; name its folder here, and the file in include", dir)
	default:
		s.checkPipelineFiles(c)
	}
}

func (s *settings) checkPipelineFiles(c component.Checker) {
	names, _ := newFilter(s)                                      // Check reports a bad ignore_regex
	found, _ := fs.Glob(os.DirFS(string(s.Dir)), "*"+pipelineExt) // the pattern is sound
	for _, name := range found {
		if names.takesFile(name) && names.spares(name) {
			c.Warnf("dir", "the folder holds %s, which is taken for a pipeline file and left alone, but the files "+
				"beside it are shipped and finished; give the logs a folder of their own, or narrow include", name)
			return
		}
	}
}
