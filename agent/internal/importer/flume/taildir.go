package flume

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/javaregex"
)

// fileGroup is a folder and a pattern for the names in it.
type fileGroup struct {
	name, dir, glob string
	pattern         *regexp.Regexp
	from            draft.Value
}

func taildir(s *source) {
	names := words(s.Require("filegroups"))
	var globbed []fileGroup
	var sets [][]fileGroup // a block takes one include_regex, so a group that needs it has its own
	for _, name := range names {
		s.Sub("filegroups."+name+".").Refuse("parentDir filePattern", "Apache Flume has no such key; write the folder and a glob in paths")
		v := s.Require("filegroups." + name)
		dir, java := path.Split(pathOf(v, v.Text))
		g := fileGroup{name: name, dir: dir, pattern: nameRegexOf(v, java), from: v}
		if strings.ContainsAny(dir, "*?[") && !draft.HasEmbedded(dir) {
			v.Warnf("as in Flume, only the file's name is a pattern, and the folder is taken as it is written; paths takes * and ** for folders too")
		}
		var exact bool
		if v.IsSet() && java == "" {
			v.Problemf("it must end in a pattern for the files' names, such as .*")
		}
		if g.pattern == nil {
			s.Sub("headers." + name + ".").Abandon("left out with its file group")
		} else if g.glob, exact = javaregex.Glob(g.pattern); exact {
			globbed = append(globbed, g)
		} else {
			sets = append(sets, []fileGroup{g})
		}
	}
	if len(globbed) > 0 || len(sets) == 0 {
		sets = slices.Insert(sets, 0, globbed)
	}
	s.unbounded = true
	position, skip, idle := positionFile(s), s.Take("skipToEnd"), s.Take("idleTimeout")
	for i, groups := range sets {
		in := s.openGroups(groups, i > 0)
		in.Set("flume_position_file", draft.Quote(position), s.Peek("positionFile"))
		if skip.IsSet() {
			in.Set("start_at", draft.Quote(map[bool]string{true: "end", false: "beginning"}[skip.Bool(false)]))
		}
		in.Set("partial_line_timeout", draft.Duration(idle.Duration(time.Millisecond, 2*time.Minute, 10*time.Millisecond, 24*time.Hour)))
		s.groupHeaders(in, groups)
	}
	s.fileHeader("fileHeader", "file")
	if offsets := s.Take("byteOffsetHeader"); offsets.Bool(false) {
		s.give("byteoffset", header("offset"))
	} else if offsets.IsSet() {
		offsets.Notef("events always have the header offset")
	}
	s.Omit("writePosInterval cachePatternMatching", "the source saves its cursor and lists its folders by itself")
	for _, v := range s.Matching("filegroups.* headers.*") {
		v.Hidden().Warnf("its group is not listed in filegroups, so Flume passes over it")
	}
}

func positionFile(s *source) string {
	v := s.Take("positionFile")
	if v.IsSet() {
		return pathOf(v, v.Text)
	}
	home, _ := os.UserHomeDir() // without one, the warning is as true
	v.Warnf("Flume kept its places in its user's home folder; correct flume_position_file if that is not %s", home)
	return filepath.ToSlash(home) + "/.flume/taildir_position.json"
}

func (s *source) openGroups(groups []fileGroup, further bool) *inlet {
	suffix, paths := "", []string{}
	if further {
		suffix = "_" + groups[0].name
		groups[0].from.Notef("its pattern needs a source of its own; a file that another group matches too is sent twice")
	}
	for _, g := range groups {
		paths = append(paths, javaregex.EscapeGlob(g.dir)+g.glob)
	}
	in := s.open("tail", suffix, fileHeaders...)
	in.Set("paths", draft.Strings(paths...), s.Peek("filegroups"))
	if len(groups) == 1 {
		if _, exact := javaregex.Glob(groups[0].pattern); !exact {
			in.Set("include_regex", draft.Quote(javaregex.Whole(groups[0].pattern)), groups[0].from)
		}
	}
	return in
}

// groupHeaders tells the groups of one block apart by the file's path.
func (s *source) groupHeaders(in *inlet, groups []fileGroup) {
	var names []string
	for _, g := range groups {
		names = append(names, s.Sub("headers."+g.name+".").Keys()...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		value := draft.Expr("null")
		for i, g := range slices.Backward(groups) {
			own := draft.Expr("null")
			if v := s.Take("headers." + g.name + "." + name); v.IsSet() {
				own = draft.Quote(v.Text)
			}
			if i == len(groups)-1 || own == value { // a file that is in none of the others is in the last
				value = own
			} else {
				value = draft.Exprf("%s ? %s : %s", g.holdsFile(), own, value)
			}
		}
		s.has[name] = true
		in.give(name, value)
	}
}

func (g fileGroup) holdsFile() draft.Expr {
	dir := strings.TrimSuffix("/"+strings.TrimLeft(path.Clean(g.dir), "./"), "/") + "/"
	inFolder := draft.Exprf("endswith(event.headers.file, %s)", dir+draft.Embedded(header("basename")))
	if path.IsAbs(g.dir) || draft.HasEmbedded(g.dir[:min(1, len(g.dir))]) {
		inFolder = draft.Exprf("event.headers.file == %s", strings.TrimSuffix(path.Clean(g.dir), "/")+"/"+draft.Embedded(header("basename")))
	}
	return draft.Exprf("%s && matches(%s, event.headers.basename)", inFolder, javaregex.Whole(g.pattern))
}
