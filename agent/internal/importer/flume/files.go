package flume

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/javaregex"
	"github.com/millrace/millrace/agent/internal/lazy"
)

const (
	defaultEventBytes = 512 << 10
	maxEventBytes     = 32 << 20
)

var (
	fileHeaders = []string{"file", "basename", "offset"}
	// globStar is a * as in app*.log or app-*, and bareSuffix a pattern such as \.tmp$.
	globStar   = lazy.Regexp(`(?:^|[^\\])[\pL\pN_-]\*`)
	bareSuffix = lazy.Regexp(`^\\?\.\w+\$?$`)
)

// pathOf warns of a path that would not lead where it did.
func pathOf(v draft.Value, text string) string {
	if hint := commentHint(v); hint != "" {
		v.Warnf("all of this is the path%s", hint)
	} else if text != "" && !path.IsAbs(text) && !filepath.IsAbs(text) && !draft.HasEmbedded(text[:1]) {
		v.Warnf("this path began at Flume's working folder, and now begins at the pipeline file's; write it in full")
	}
	if strings.HasPrefix(text, "~") { // to Java, a name like any other
		return "./" + text
	}
	return text
}

// nameRegexOf is regexOf for files' names. It warns of patterns that were meant as something else.
func nameRegexOf(v draft.Value, java string) *regexp.Regexp {
	const isRegex = "this is a regular expression, not a glob"
	switch {
	case strings.HasPrefix(java, "*"):
		v.Problemf("%s, and Flume refuses it too; write .* for *", isRegex)
		return nil
	case globStar().MatchString(java):
		v.Warnf("as in Flume, %s: a * repeats the character before it, and .* is any text", isRegex)
	case bareSuffix().MatchString(java):
		v.Warnf("as in Flume, it must match a whole name, not only its end; for that, begin it with .*")
	}
	return regexOf(v, java)
}

// regexOf returns nil if there is no pattern, or after a problem.
func regexOf(v draft.Value, java string, names ...string) *regexp.Regexp {
	if java == "" {
		return nil
	}
	if draft.HasEmbedded(java) {
		v.Problemf("a pattern from the environment can't be translated; write it out")
		return nil
	}
	pattern, err := javaregex.Translate(java, names...)
	if err != nil {
		v.Problemf("%v", err)
	} else if hint := commentHint(v); hint != "" {
		v.Warnf("all of this is the pattern%s", hint)
	}
	return pattern
}

// longLines keeps lines whole that Flume's limit did.
func longLines(in *inlet, limit draft.Value, bytesEach int64) {
	if bytes := limit.Int(0, 0, 1<<31-1) * bytesEach; bytes > defaultEventBytes {
		in.Set("max_event_size", draft.Size(min(bytes, maxEventBytes)), limit)
	} else if limit.IsSet() {
		limit.Notef("lines stay whole up to max_event_size, which is 512 KiB")
	}
}

// charset spells Java's names as the Encoding Standard does.
func charset(name string) draft.Expr {
	javaOnly := map[string]string{"utf-16": "UTF-16BE", "cp936": "GBK", "ms936": "GBK", "ms932": "Shift_JIS", "ms950": "Big5", "ms949": "EUC-KR", "iso8859_1": "ISO-8859-1"}
	if ours, found := javaOnly[strings.ToLower(name)]; found {
		name = ours
	}
	return draft.Quote(name)
}

func isUTF8(name string) bool {
	return strings.EqualFold(name, "UTF-8") || strings.EqualFold(name, "UTF8")
}

// fileHeader translates a switch such as fileHeader, and the key that names its header.
func (s *source) fileHeader(key, ours string) {
	wanted, name := s.Take(key), s.Take(key+"Key")
	on := wanted.Bool(false) && name.Fixed()
	if on {
		s.give(name.Or(ours), header(ours))
	} else if name.IsSet() {
		name.Notef("%s is off", key)
	}
	if wanted.IsSet() && (!on || name.Or(ours) == ours) {
		wanted.Notef("events always have the header %s", ours)
	}
}
