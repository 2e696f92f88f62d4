package flume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const (
	syslogTime = `\d{4}-\d\d-\d\dT\S+|-|[A-Z][a-z]{2}\s+\d+\s\d\d:\d\d:\d\d`
	// syslogHead is what Flume cuts off a message, and the first character that it keeps. Its verb is a host's form.
	syslogHead = `^<(\d{1,3})>(?:(\d\s)|\s?)(` + syslogTime + `)\s(%s|-)\s(.)`
	// syslogFields also takes the names of the priority and the version.
	syslogFields = `^<(?P<%[2]s>\d{1,3})>(?:(?:(?P<%[3]s>\d)\s|\s?)(?:` + syslogTime + `)\s(?:(?P<host>%[1]s)|-)\s)?`
)

var syslogHeaders = strings.Fields("facility severity host app pid msgid structured_data sequence peer")

// syslogDialect is how one of Flume's two parsers names and reads the head.
type syslogDialect struct{ priority, version, host string }

var (
	nettyDialect     = syslogDialect{"priority", "version", `\w[\w.@-]*`}
	multiportDialect = syslogDialect{"Priority", "Version", `\S+`}
)

func syslogTCP(s *source) {
	in := s.openSyslog("", s.Take("host"), s.Require("port"), s.Peek("port").Text)
	longLines(in, s.Take("eventSize"), 1)
	s.syslogMessages(nettyDialect)
	s.serveTLS()
}

func syslogUDP(s *source) {
	s.openSyslog("", s.Take("host"), s.Require("port"), s.Peek("port").Text).Set("protocol", draft.Quote("udp"))
	s.Omit("eventSize", "a datagram is one message")
	s.syslogMessages(nettyDialect)
}

func multiportSyslog(s *source) {
	host, list, portHeader := s.Take("host"), s.Require("ports"), s.Take("portHeader")
	ports := words(list)
	for _, port := range ports {
		suffix := ""
		if len(ports) > 1 {
			suffix = "_" + port
		}
		in := s.openSyslog(suffix, host, list, port)
		if portHeader.IsSet() && portHeader.Fixed() {
			s.has[portHeader.Text] = true
			in.give(portHeader.Text, draft.Quote(port))
		}
		in.Set("time_zone", draft.Quote("UTC"))
		name := s.Take("charset.port." + port)
		if !name.IsSet() {
			name = s.Take("charset.default")
		}
		if name.IsSet() {
			name.Notef("as in Flume, the bytes leave in the charset that they came in; set charset for UTF-8")
		}
		longLines(in, s.Take("eventSize"), 1)
	}
	s.Omit("charset.*", "no port reads by it")
	s.Omit("numProcessors readBufferSize readBufferBytes", "the source sizes its threads and buffers by itself")
	s.syslogMessages(multiportDialect)
	s.serveTLS()
}

func (s *source) openSyslog(suffix string, host, port draft.Value, number string) *inlet {
	in := s.open("syslog", suffix, syslogHeaders...)
	in.listen(host, port, number)
	in.Set("body", draft.Quote("raw"))
	return in
}

// syslogMessages gives the body and the headers that Flume does, which leaves the tag in the body.
func (s *source) syslogMessages(dialect syslogDialect) {
	s.dated = true
	for _, name := range []string{dialect.priority, dialect.version, "host"} {
		s.give(name, header(name))
	}
	s.offer(timestampHeader, eventMillis)
	s.offer("Facility", draft.Exprf("try(floor(%s / 8), 0)", header(dialect.priority)))
	s.offer("Severity", draft.Exprf("try(%s %% 8, 0)", header(dialect.priority)))
	if name := s.Take("clientIPHeader"); name.IsSet() && name.Fixed() {
		s.give(name.Text, header("peer"))
	}
	if name := s.Take("clientHostnameHeader"); name.IsSet() && name.Fixed() {
		name.Problemf("senders' names are not looked up; the header gets the IP address")
		s.give(name.Text, header("peer"))
	}
	s.Refuse("format.*", "the source has no formats of the user's; write extract and timestamp interceptors")
	keep := s.Take("keepFields")
	kept, cuts := keptFields(keep)
	s.parse = func() (before, after []*draft.Block) {
		if slices.Contains(s.reads, "flume.syslog.status") {
			s.kind.Problemf("the header flume.syslog.status is read, and has no counterpart")
		}
		if slices.Contains(s.reads, "host") { // Flume's has no fallback to the sender
			before = append(before, draft.NewBlock("intercept", "headers").Set("remove", draft.Strings("host")))
		}
		if slices.ContainsFunc([]string{dialect.priority, dialect.version, "host", "Facility", "Severity"}, func(name string) bool { return slices.Contains(s.reads, name) }) {
			named := fmt.Sprintf(syslogFields, dialect.host, dialect.priority, dialect.version)
			before = append(before, draft.NewBlock("intercept", "extract").Set("regex", draft.Quote(named)))
		}
		if cuts {
			keep.Notef(`the replace block gives Flume's body, with the tag; body = "message" in its place is faster, and cuts the tag too`)
			head := fmt.Sprintf(syslogHead, dialect.host)
			after = append(after, draft.NewBlock("intercept", "replace").Set("regex", draft.Quote(head)).Set("with", draft.Quote(kept+"$5")))
		}
		return before, after
	}
}

// keptFields returns the replacement for the head, and whether there is anything to cut.
func keptFields(keep draft.Value) (kept string, cuts bool) {
	fields := strings.ToLower(keep.Text)
	if !keep.Fixed() || fields == "all" || fields == "true" {
		return "", false
	}
	for _, field := range []struct{ name, text string }{{"priority", "<$1>"}, {"version", "$2"}, {"timestamp", "$3 "}, {"hostname", "$4 "}} {
		if strings.Contains(fields, field.name) {
			kept += field.text
		}
	}
	return kept, true
}
