package flume

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/javaregex"
	"github.com/millrace/millrace/agent/internal/lazy"
)

var (
	interceptorTypes = map[string]func(*source, part){
		"timestamp": timestamp, "host": host, "static": static, "uuid": uuid, "remove_header": removeHeader,
		"regex_filter": regexFilter, "search_replace": searchReplace, "regex_extractor": regexExtractor,
	}
	groupName = lazy.Regexp(`^\w+$`)
)

func (s *source) intercept() {
	names := words(s.Take("interceptors"))
	for _, name := range names {
		p := part{Scope: s.Sub("interceptors." + name + "."), name: name}
		p.kind = p.Take("type")
		if translate := interceptorTypes[alias(p.kind, "")]; translate != nil {
			translate(s, p)
		} else {
			refuse(p.Scope, p.kind, "interceptor")
			s.anyHeader = true // as may whatever takes its place
		}
	}
	unlisted(s.Sub("interceptors."), names, "interceptors")
}

func (s *source) step(kind string, from draft.Value) *draft.Block {
	block := draft.NewBlock("intercept", kind).Anchor(from)
	s.steps = append(s.steps, block)
	return block
}

// changed notes that an interceptor may have set a header.
func (s *source) changed(name string) {
	s.has[name], s.isTime[name] = true, false
	if name == s.loopHeader {
		s.loopsTo = nil
	}
}

func (s *source) setHeader(p part, name draft.Value, standardName string, value draft.Expr, preserves bool) {
	preserve, header := p.Take("preserveExisting"), name.Or(standardName)
	if !name.Fixed() {
		return
	}
	block := s.step("headers", p.kind).Set("set", draft.Object(draft.Field{Name: header, Value: value}))
	if preserve.Bool(preserves) && s.mayHave(header) {
		block.Set("overwrite", "false")
		s.has[header] = true
		return
	}
	if preserve.Bool(false) {
		preserve.Notef("no event has the header yet")
	}
	s.changed(header)
	s.isTime[header] = value == eventMillis
}

func timestamp(s *source, p part) {
	now := eventMillis
	if s.dated {
		now = "unixmilli(now())"
	}
	s.setHeader(p, p.Take("headerName", "header"), timestampHeader, now, false)
}

func host(s *source, p part) {
	value := draft.Expr("hostname()")
	if p.Take("useIP").Bool(true) {
		value = "hostip()"
	}
	s.setHeader(p, p.Take("hostHeader"), "host", value, false)
}

func static(s *source, p part) {
	value := p.Take("value")
	if hint := commentHint(value); hint != "" {
		value.Warnf("all of this is the value%s", hint)
	}
	s.setHeader(p, p.Take("key"), "key", draft.Quote(value.Or("value")), true)
}

func uuid(s *source, p part) {
	s.setHeader(p, p.Take("headerName"), "id", draft.Quote(p.Take("prefix").Text+draft.Embedded("uuid()")), true)
}

func removeHeader(s *source, p part) {
	one, list, separator, matching := p.Take("withName"), p.Take("fromList"), p.Take("fromListSeparator"), p.Take("matching")
	var names []string
	if between := regexOf(separator, separator.Or(`\s*,\s*`)); between != nil && list.IsSet() && list.Fixed() {
		names = between.Split(list.Text, -1)
	} else if separator.IsSet() {
		separator.Notef("there is no list")
	}
	if one.IsSet() && one.Fixed() {
		names = append(names, one.Text)
	}
	block := s.step("headers", p.kind)
	if slices.Contains(names, "offset") {
		p.kind.Notef("the header offset stays; a sink sends it only if asked to")
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "offset" }); len(names) > 0 {
		block.Set("remove", draft.Strings(names...))
	}
	if pattern := regexOf(matching, matching.Text); pattern != nil {
		whole := javaregex.Whole(pattern)
		block.Set("remove_regex", draft.Quote(whole), matching)
		for name := range s.has {
			if matched, _ := regexp.MatchString(whole, name); matched { // its parts have compiled
				names = append(names, name)
			}
		}
	}
	for _, name := range names {
		s.changed(name)
		delete(s.has, name)
	}
}

func regexFilter(s *source, p part) {
	regex, negation := p.Take("regex"), draft.Expr("")
	if p.Take("excludeEvents").Bool(false) {
		negation = "!"
	}
	if pattern := regexOf(regex, regex.Or(".*")); pattern != nil {
		s.step("filter", p.kind).Set("keep", draft.Exprf("%smatches(%s, event.body)", negation, pattern.String()), regex)
	} else {
		p.kind.Notef("left out with its pattern")
	}
}

func searchReplace(s *source, p part) {
	search, replacement := p.Require("searchPattern"), p.Take("replaceString")
	if name := p.Take("charset"); !isUTF8(name.Or("UTF-8")) {
		name.Problemf("patterns match only UTF-8; set the source's charset, which makes the events UTF-8")
	}
	pattern := regexOf(search, search.Text)
	if pattern == nil || !replacement.Fixed() {
		p.kind.Notef("left out with its pattern")
		return
	}
	with, err := javaregex.Replacement(replacement.Text, pattern)
	if err != nil {
		replacement.Problemf("%v", err)
		return
	}
	if with != "" && pattern.MatchString("") && !strings.HasPrefix(pattern.String(), "^") && pattern.String() != "$" {
		search.Warnf("it matches empty text, which Java replaces again right after a match, and Go does not")
	}
	s.step("replace", p.kind).Set("regex", draft.Quote(pattern.String()), search).Set("with", draft.Quote(with), replacement)
}

// regexExtractor names the groups for their headers. One whose header can't name a group is renamed afterwards.
func regexExtractor(s *source, p part) {
	regex, listed := p.Require("regex"), words(p.Require("serializers"))
	var serializers []part
	var headers, groups []string
	for i, name := range listed {
		serializer := part{Scope: p.Sub("serializers." + name + "."), name: name}
		header := serializer.Require("name")
		group := header.Text
		if !header.Fixed() || !groupName().MatchString(group) || slices.Contains(groups, group) {
			group = fmt.Sprint("flume_group_", i+1)
		}
		serializers, headers, groups = append(serializers, serializer), append(headers, header.Text), append(groups, group)
	}
	unlisted(p.Sub("serializers."), listed, "serializers")
	pattern := regexOf(regex, regex.Text, groups...)
	if pattern == nil || len(listed) == 0 || pattern.NumSubexp() == 0 {
		p.kind.Notef("left out, as it has no pattern with groups")
		p.Abandon("left out with its interceptor")
		return
	}
	s.step("extract", p.kind).Set("regex", draft.Quote(pattern.String()), regex)
	for i, serializer := range serializers {
		if i >= pattern.NumSubexp() {
			serializer.Peek("name").Notef("the pattern has no group for it")
			serializer.Abandon("the pattern has no group for it")
			continue
		}
		s.changed(headers[i])
		s.serialize(serializer, groups[i], headers[i])
	}
}

func (s *source) serialize(p part, group, name string) {
	const classes = "org.apache.flume.interceptor.RegexExtractorInterceptor"
	value := lookup(group, "null")
	switch kind := p.Take("type"); kind.Or("DEFAULT") {
	case "DEFAULT", "default", classes + "PassThroughSerializer":
		if group == name {
			return
		}
	case classes + "MillisSerializer":
		pattern := p.Require("pattern")
		s.step("timestamp", pattern).Set("from", value).Set("format", draft.Quote(strftimeOf(pattern)))
		value = draft.Exprf("%s == null ? null : %s", value, eventMillis)
		s.dated, s.isTime = true, map[string]bool{name: true}
	default:
		refuse(p.Scope, kind, "serializer")
	}
	block := s.step("headers", p.Peek("name")).Set("set", draft.Object(draft.Field{Name: name, Value: value}))
	if group != name {
		block.Set("remove", draft.Strings(group))
	}
}
