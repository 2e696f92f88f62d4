package flume

import (
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/javaregex"
)

func spooldir(s *source) {
	in := s.open("spooldir", "", fileHeaders...)
	dir := s.Require("spoolDir")
	in.Set("dir", draft.Quote(pathOf(dir, dir.Text)), dir)
	include, ignore := s.Take("includePattern"), s.Take("ignorePattern")
	if pattern := nameRegexOf(include, include.Text); pattern != nil {
		if glob, exact := javaregex.Glob(pattern); exact {
			in.Set("include", draft.Strings(glob), include)
		} else {
			in.Set("include_regex", draft.Quote(javaregex.Whole(pattern)), include)
		}
	}
	if pattern := nameRegexOf(ignore, ignore.Text); pattern != nil {
		if glob, exact := javaregex.Glob(pattern); exact {
			in.Set("ignore", draft.Strings(glob), ignore)
		} else {
			in.Set("ignore_regex", draft.Quote(javaregex.Whole(pattern)), ignore)
		}
	}
	if recursive := s.Take("recursiveDirectorySearch"); recursive.IsSet() {
		in.Set("recursive", draft.Exprf("%t", recursive.Bool(false)))
	}
	if order := s.Take("consumeOrder"); order.Choice("oldest", "youngest", "random") == "random" {
		order.Notef("the oldest file goes first")
	} else if order.IsSet() {
		in.Set("order", draft.Quote(order.Choice("oldest", "youngest")))
	}
	spoolFinish(s, in)
	spoolText(s, in)
	s.fileHeader("fileHeader", "file")
	s.fileHeader("basenameHeader", "basename")
	s.Omit("pollDelay", "the folder is watched, and listed every second")
	s.Omit("bufferMaxLines bufferMaxLineLength", "Flume passes over it too")
}

func spoolFinish(s *source, in *inlet) {
	policy, tracking := s.Take("deletePolicy"), s.Take("trackingPolicy")
	switch tracked := tracking.Choice("rename", "tracker_dir") != "rename"; {
	case policy.Choice("never", "immediate") == "immediate":
		in.Set("when_done", draft.Quote("delete"))
		if tracking.IsSet() {
			tracking.Notef("files are deleted instead")
		}
	case tracked:
		in.Set("when_done", draft.Quote("keep"))
		tracking.Warnf("Flume's markers are not read: move the files that it has finished away, or they are sent again")
	case policy.IsSet() || tracking.IsSet():
		in.Set("when_done", draft.Quote("rename"))
	}
	if suffix := s.Take("fileSuffix"); suffix.IsSet() {
		in.Set("done_suffix", draft.Quote(suffix.Text), suffix)
	}
	s.Omit("trackerDir", "the cursor is in the data directory; a file that Flume has half read is sent from its start")
}

func spoolText(s *source, in *inlet) {
	if reader := s.Take("deserializer"); alias(reader, "line") != "line" {
		refuse(s.Sub("deserializer."), reader, "deserializer")
	}
	input, output, onError := s.Take("inputCharset"), s.Take("deserializer.outputCharset"), s.Take("decodeErrorPolicy")
	policy := onError.Choice("FAIL", "REPLACE", "IGNORE")
	switch wanted := output.Or("UTF-8"); {
	case !isUTF8(wanted) && strings.EqualFold(wanted, input.Text):
		output.Notef("the bytes pass unchanged, and unchecked")
		if onError.IsSet() {
			onError.Notef("nothing is decoded")
		}
	case !isUTF8(wanted):
		output.Problemf("text is decoded only into UTF-8")
		fallthrough
	default:
		in.Set("charset", charset(input.Or("UTF-8")), input)
		in.Set("on_decode_error", draft.Quote(map[bool]string{true: "dead_letter", false: "replace"}[policy == "FAIL"]))
		if policy == "IGNORE" {
			s.step("replace", onError).Set("regex", draft.Quote(`\x{FFFD}`)).Set("with", draft.Quote(""))
		}
	}
	longLines(in, s.Take("deserializer.maxLineLength"), 3)
}
