package flume

import (
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/lazy"
)

var (
	urlLogin    = lazy.Regexp(`(?s)^(\w+://[^/:@]*:)(.+)(@[^@]*)$`)
	portAndPath = lazy.Regexp(`^\d+/`)
)

type sink struct {
	part
	from    *buffer // nil if the sink is left out
	grouped bool
}

var sinkTypes = map[string]struct {
	ours      string
	translate func(*sink)
}{"kafka": {"kafka", kafkaSink}, "file_roll": {"file", fileRoll}, "http": {"http", httpSink}, "logger": {"stdout", logger}}

func (a *agent) addSink(p part) *sink {
	s := &sink{part: p}
	kind, known := sinkTypes[alias(p.Take("type"), "")]
	if !known {
		refuse(p.Scope, p.kind, "sink")
		return s
	}
	name := p.Require("channel")
	c := a.channels[name.Text]
	if c == nil {
		if name.IsSet() {
			name.Problemf("the agent lists no such channel%s", commentHint(name))
		}
		p.Abandon("left out with its sink")
		return s
	}
	s.from = c.out
	p.Block.Head("sink", kind.ours, a.blockName("sink", p.name)).Set("channel", s.from.ref, name)
	kind.translate(s)
	return s
}

func logger(s *sink) {
	s.kind.Notef(`whole bodies go to stdout; format = "json" adds the headers`)
	s.Omit("maxBytesToLog", "bodies are printed whole")
}

func fileRoll(s *sink) {
	dir, names := s.Require("sink.directory"), s.Sub("sink.pathManager.")
	name := names.Take("prefix").Text + "events"
	if extension := names.Take("extension"); extension.IsSet() {
		name += "." + extension.Text
	}
	s.Block.Set("path", draft.Quote(strings.TrimSuffix(pathOf(dir, dir.Text), "/")+"/"+name), dir)
	dir.Notef("files are numbered, not named for a time, and are hidden until they are finished")
	if manager := s.Take("sink.pathManager"); manager.IsSet() {
		manager.Choice("default", "rolltime")
		manager.Notef("files are numbered")
	}
	interval := s.Take("sink.rollInterval")
	length := interval.Duration(time.Second, 30*time.Second, 0, 10_000*time.Hour)
	if s.Block.Set("roll_interval", draft.Duration(length)); length == 0 {
		interval.Warnf("the file gets its name only when the agent stops; set a roll_interval if others read it meanwhile")
	}
	s.Block.Set("roll_size", draft.Quote("1TiB")) // Flume rolls by time alone
	if serializer := s.Take("sink.serializer"); alias(serializer, "text") != "text" {
		refuse(s.Sub("sink.serializer."), serializer, "serializer")
	} else if newline := s.Take("sink.serializer.appendNewline"); !newline.Bool(true) {
		newline.Problemf("every event gets a line feed")
	}
	s.Omit("sink.batchSize batchSize", becauseBatches)
}

func httpSink(s *sink) {
	endpoint := s.Require("endpoint")
	address := endpoint.Text
	if parts := urlLogin().FindStringSubmatch(address); parts != nil && !portAndPath().MatchString(parts[2]) {
		address = parts[1] + draft.Embedded(endpoint.Secret(parts[2], s.name, "password")) + parts[3]
	}
	s.Block.Set("url", draft.Quote(address), endpoint).Set("format", draft.Quote("text")).Set("single_event", "true")
	content, accept := s.Take("contentTypeHeader"), s.Take("acceptHeader")
	s.Block.Set("headers", draft.Object(
		draft.Field{Name: "Content-Type", Value: draft.Quote(content.Or("text/plain"))},
		draft.Field{Name: "Accept", Value: draft.Quote(accept.Or("text/plain"))}), content)
	var timeout time.Duration
	for _, key := range []string{"connectTimeout", "requestTimeout"} {
		timeout += s.Take(key).Duration(time.Millisecond, 5*time.Second, 5*time.Millisecond, 30*time.Minute)
	}
	s.Block.Set("timeout", draft.Duration(timeout)).Set("dead_letter_statuses", s.abandonedStatuses())
	s.Omit("defaultBackoff backoff.*", "the sink waits before each retry, and only then")
	s.Omit("defaultIncrementMetrics incrementMetrics.*", "every delivered event is counted")
}

// abandonedStatuses lists the errors after which Flume gives an event up.
func (s *sink) abandonedStatuses() draft.Expr {
	const firstError, pastErrors = 400, 600
	standard := s.Take("defaultRollback").Bool(true)
	var statuses []int
	for status := firstError; status < pastErrors; status++ {
		code := strconv.Itoa(status)
		if !s.Take("rollback." + code).Bool(s.Take("rollback." + code[:1] + "XX").Bool(standard)) {
			statuses = append(statuses, status)
		}
	}
	s.Omit("rollback.*", "a 2xx delivers the event, and a redirect never does")
	var lists, singles []draft.Expr
	for len(statuses) > 0 {
		run := 1
		for run < len(statuses) && statuses[run] == statuses[0]+run {
			run++
		}
		if run > 2 {
			lists = append(lists, draft.Exprf("range(%d, %d)", statuses[0], statuses[0]+run))
		} else {
			run, singles = 1, append(singles, draft.Exprf("%d", statuses[0]))
		}
		statuses = statuses[run:]
	}
	switch {
	case len(lists) == 0:
		return draft.List(singles)
	case len(lists)+len(singles) == 1:
		return lists[0]
	}
	return draft.Exprf("flatten(%s)", draft.List(append(lists, singles...)))
}
